// Every rank takes a block from MPI_Alloc_mem and duplicates the world, and frees all only at the end.

#include "world.h"

#define COMMUNICATORS 8
#define MEMORY 4096

int main(void) {
    start_mpi(0);
    int *block;
    CHECK_MPI(MPI_Alloc_mem(MEMORY < 8 ? 8 : MEMORY, MPI_INFO_NULL, &block));
    MPI_Comm *copies = allocate(COMMUNICATORS * sizeof *copies), newest = MPI_COMM_WORLD;
    for (long number = 0; number < COMMUNICATORS; number++) {
        CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &copies[number]));
        newest = copies[number];
    }
    // The newest has the highest context id, which is where an overflow would show.
    block[0] = 1;
    CHECK_MPI(MPI_Allreduce(&block[0], &block[1], 1, MPI_INT, MPI_SUM, newest));
    VERIFY("the sum over the last communicator", &block[1], 1, size);
    for (long number = 0; number < COMMUNICATORS; number++) CHECK_MPI(MPI_Comm_free(&copies[number]));
    end_round();
    CHECK_MPI(MPI_Free_mem(block));
    CHECK_MPI(MPI_Finalize());
    return 0;
}
