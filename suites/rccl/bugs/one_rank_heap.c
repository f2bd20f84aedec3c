//@ report = "https://github.com/NVIDIA/nccl/issues/1944"
//@ defect = "Each collective on one rank leaks 160 B of heap"
//@ broken = "rccl-2.27.7"
//@ fixed = "rccl-2.13.4"
//@ when.packages.rccl = "2.27.3..2.29.7"
//@ outcome = "leak"
//@ found = { kind = "growth", resource = "heap", per_round = ["160B", "192B"] }
//@ sample_on = "ncclCommGetAsyncError"
//@ watch = ["heap"]
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "rocm", hardware_patience = "60s" }
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo", HSA_NO_SCRATCH_RECLAIM = "1" }
//@ control.args = ["no-sums"]

// A communicator of one rank sums in each round. With any argument, it leaves the sums out. The report is about NCCL,
// whose code RCCL shares: ncclGroupEndInternal allocates a job, and frees it only if there is a kernel to launch.

#include <hip/hip_runtime_api.h>
#include <rccl/rccl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (printf("%s failed\n", #call), exit(1)))

enum { ROUNDS = 400 };

int main(int argc, char **argv) {
    (void)argv;
    ncclComm_t comm;
    void *buffer;
    CHECK(ncclCommInitAll(&comm, 1, NULL));
    CHECK(hipMalloc(&buffer, sizeof(int)));
    for (int round = 0; round < ROUNDS; round++) {
        ncclResult_t state;
        if (argc == 1) {
            CHECK(ncclAllReduce(buffer, buffer, 1, ncclInt, ncclSum, comm, NULL));
        }
        CHECK(hipStreamSynchronize(NULL));
        CHECK(ncclCommGetAsyncError(comm, &state) || state != ncclSuccess);
    }
    return ncclCommDestroy(comm);
}
