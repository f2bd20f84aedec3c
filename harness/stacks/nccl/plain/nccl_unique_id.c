// Each rank makes a communicator's id, which opens the bootstrap socket and touches no device.

#include "ccl.h"
#include "workload.h"

#define CCL "nccl"

int main(void) {
    ncclUniqueId id;
    CHECK(ncclGetUniqueId(&id));
    return 0;
}
