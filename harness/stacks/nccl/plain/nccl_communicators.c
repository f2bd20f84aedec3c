// In each round, the ranks form a communicator, with a GPU each, and give it up. If it does not form, they go on.

#include "communicator.h"

#define CCL "nccl"
#define ROUNDS 8
#define ABORT 0

int main(void) {
    open_own_gpu();
    for (int round = 0; round < ROUNDS; round++) {
        ncclResult_t formed = ncclCommInitRank(&communicator, rank_count(), shared_id(round), own_rank());
        meet(NULL);
        if (formed != ncclSuccess) report("error: ncclCommInitRank returned %d", formed);
        else if (ABORT) CHECK(ncclCommAbort(communicator));
        else CHECK(ncclCommDestroy(communicator));
        end_round_together();
    }
    return 0;
}
