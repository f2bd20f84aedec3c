/* truncation COUNT: rank 1 receives COUNT of the 100 ints that rank 0 sends, as in mpi::short_receive. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, status, class, data[100] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        status = MPI_Send(data, 100, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else
        status = MPI_Recv(data, atoi(argv[1]), MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Error_class(status, &class);
    if (class == MPI_ERR_TRUNCATE) puts("MPI_ERR_TRUNCATE");
    return MPI_Finalize();
}
