// All ranks make one collective on ints, with rank 0 as its root, and verify its result.

#include "world.h"

#define OPERATION "allreduce"
#define COUNT 100
#define ROUNDS 1
#define FATAL_ERRORS 0

enum { ROOT = 0 };

static int is(const char *operation) { return strcmp(OPERATION, operation) == 0; }

static void run_and_verify(const int *send, int *receive, long round) {
    MPI_Comm comm = MPI_COMM_WORLD;
    size_t block = COUNT, all = block * size, own = block * rank;
    if (is("barrier")) {
        CHECK_MPI(MPI_Barrier(comm));
    } else if (is("bcast")) {
        if (rank == ROOT) memcpy(receive, send, block * sizeof *send);
        CHECK_MPI(MPI_Bcast(receive, COUNT, MPI_INT, ROOT, comm));
        VERIFY("the broadcast", receive, block, element(ROOT, round, index));
    } else if (is("reduce")) {
        CHECK_MPI(MPI_Reduce(send, receive, COUNT, MPI_INT, MPI_SUM, ROOT, comm));
        if (rank == ROOT) VERIFY("the sum", receive, block, sum_of_elements(round, index));
    } else if (is("allreduce")) {
        CHECK_MPI(MPI_Allreduce(send, receive, COUNT, MPI_INT, MPI_SUM, comm));
        VERIFY("the sum", receive, block, sum_of_elements(round, index));
    } else if (is("iallreduce")) {
        MPI_Request request;
        CHECK_MPI(MPI_Iallreduce(send, receive, COUNT, MPI_INT, MPI_SUM, comm, &request));
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        VERIFY("the sum", receive, block, sum_of_elements(round, index));
    } else if (is("gather")) {
        CHECK_MPI(MPI_Gather(send, COUNT, MPI_INT, receive, COUNT, MPI_INT, ROOT, comm));
        if (rank == ROOT) VERIFY("the gathered blocks", receive, all, element(index / block, round, index % block));
    } else if (is("scatter")) {
        CHECK_MPI(MPI_Scatter(send, COUNT, MPI_INT, receive, COUNT, MPI_INT, ROOT, comm));
        VERIFY("the scattered block", receive, block, element(ROOT, round, own + index));
    } else if (is("allgather")) {
        CHECK_MPI(MPI_Allgather(send, COUNT, MPI_INT, receive, COUNT, MPI_INT, comm));
        VERIFY("the gathered blocks", receive, all, element(index / block, round, index % block));
    } else {
        REQUIRE(is("alltoall"));
        CHECK_MPI(MPI_Alltoall(send, COUNT, MPI_INT, receive, COUNT, MPI_INT, comm));
        VERIFY("the exchanged blocks", receive, all, element(index / block, round, own + index % block));
    }
}

int main(void) {
    start_mpi(FATAL_ERRORS);
    size_t all = (size_t)COUNT * size;
    int *send = guarded_ints(all), *receive = guarded_ints(all);
    for (long round = 0; round < ROUNDS; round++) {
        for (size_t index = 0; index < all; index++) {
            send[index] = element(rank, round, index);
            receive[index] = UNWRITTEN;
        }
        run_and_verify(send, receive, round);
        end_round();
    }
    CHECK_MPI(MPI_Finalize());
    return 0;
}
