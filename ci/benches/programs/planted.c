/* planted SEED LEAKS: 1,000 rounds in which each rank's heap has noise, two steps and a cache that fills.
   If LEAKS is 1, rank 1 also loses 64 bytes in each. */
#include <mpi.h>
#include <stdlib.h>

/* So that the compiler keeps the allocations. */
static void *volatile kept;

int main(int argc, char **argv) {
    int rank, sum;
    void *passing = NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    srand(2 * atoi(argv[1]) + rank);
    int full_at = rand() % 600, entry = 16 << rand() % 10, steps[] = {rand() % 1000, rand() % 1000};
    for (int round = 0; round < 1000; round++) {
        free(passing);
        kept = passing = malloc(rand() % 50 ? rand() % 2048 : 100000);
        if (round < full_at) kept = malloc(entry);
        if (round == steps[0] || round == steps[1]) kept = malloc(1024 << rand() % 12);
        /* With glibc's header, that is 64. */
        if (rank == 1 && atoi(argv[2])) kept = malloc(56);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
