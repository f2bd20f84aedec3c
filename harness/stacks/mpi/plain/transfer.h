// A one-sided transfer between two fences.

#include "world.h"

// Moves each rank's `source` into a neighbour's `target`, through a window that lasts only for this.
static void transfer(int *source, int *target, int count, int gets) {
    MPI_Win window;
    MPI_Aint bytes = count * sizeof(int);
    CHECK_MPI(MPI_Win_create(gets ? source : target, bytes, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window));
    CHECK_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    CHECK_MPI(MPI_Win_fence(0, window));
    if (gets) CHECK_MPI(MPI_Get(target, count, MPI_INT, next, 0, count, MPI_INT, window));
    else CHECK_MPI(MPI_Put(source, count, MPI_INT, next, 0, count, MPI_INT, window));
    CHECK_MPI(MPI_Win_fence(0, window));
    CHECK_MPI(MPI_Win_free(&window));
}
