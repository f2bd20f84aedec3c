/* An 8-byte ping-pong, whose batches take turns between the calls that the program is bound to and the MPI's own.
   Prints the nanoseconds for each call of both, in the median batch. A round trip has four. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 201, TRIPS = 500 };

static int by_size(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* Through the C library's own dlsym, since a preload can hook that too. */
static void *in_mpi(const char *name) {
    void *libc = dlopen("libc.so.6", RTLD_LAZY), *(*look_up)(void *, const char *) = dlvsym(libc, "dlsym", "GLIBC_2.34");
    Dl_info mpi;
    if (!look_up || !dladdr(MPI_Get_library_version, &mpi)) abort();
    return look_up(dlopen(mpi.dli_fname, RTLD_LAZY), name);
}

int main(int argc, char **argv) {
    int rank;
    double message = 0, seconds[2][BATCHES];
    __typeof__(MPI_Send) *send[] = {MPI_Send, in_mpi("MPI_Send")};
    __typeof__(MPI_Recv) *receive[] = {MPI_Recv, in_mpi("MPI_Recv")};
    if (send[0] == send[1] || receive[0] == receive[1]) abort();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int batch = 0; batch < 2 * BATCHES; batch++) {
        int way = batch % 2;
        double start = MPI_Wtime();
        for (int trip = 0; trip < TRIPS; trip++) {
            if (rank == 0) send[way](&message, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
            receive[way](&message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1) send[way](&message, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        }
        seconds[way][batch / 2] = MPI_Wtime() - start;
    }
    for (int way = 0; way < 2 && rank == 0; way++) {
        qsort(seconds[way], BATCHES, sizeof(double), by_size);
        printf("%.1f\n", seconds[way][BATCHES / 2] * 1e9 / TRIPS / 4);
    }
    return MPI_Finalize();
}
