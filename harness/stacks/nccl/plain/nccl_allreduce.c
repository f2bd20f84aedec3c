// The ranks form a communicator, with a GPU each, and sum ints.

#include "communicator.h"

#define CCL "nccl"
#define COUNT 1024
#define ROUNDS 1
#define COPIES_ONLY 0

// One buffer holds the terms, a guard, the result and a guard.
enum { GUARD = 1024, RESULT = COUNT + GUARD, INTS = 2 * (COUNT + GUARD) };

static int term(int rank, long round, size_t index) { return 1 + rank * 100 + round % 97 + index % 1009; }

static int sum_of_terms(int ranks, long round, size_t index) {
    int sum = 0;
    for (int rank = 0; rank < ranks; rank++) sum += term(rank, round, index);
    return sum;
}

int main(void) {
    int rank = own_rank(), ranks = rank_count();
    join_communicator();

    size_t bytes = INTS * sizeof(int);
    int *host = allocate(bytes);
    for (long round = 0; round < ROUNDS; round++) {
        memset(host, GUARD_BYTE, bytes);
        for (size_t index = 0; index < COUNT; index++) host[index] = term(rank, round, index);
        int *buffer = gpu_allocate(bytes);
        gpu_write(buffer, host, bytes);
        if (!COPIES_ONLY) CHECK(ncclAllReduce(buffer, buffer + RESULT, COUNT, ncclInt32, ncclSum, communicator, NULL));
        for (; gpu_is_busy(); usleep(200)) poll_errors();
        gpu_read(host, buffer, bytes);
        gpu_free(buffer);
        if (!COPIES_ONLY) VERIFY("the sum", host + RESULT, COUNT, sum_of_terms(ranks, round, index));
        verify_guard("before the sum", host + COUNT, GUARD * sizeof(int));
        verify_guard("past the sum", host + RESULT + COUNT, GUARD * sizeof(int));
        end_round();
    }
    wait_for_peers();
    CHECK(ncclCommDestroy(communicator));
    return 0;
}
