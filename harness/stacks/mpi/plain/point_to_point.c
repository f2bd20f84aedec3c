// Rank 0 sends ints to rank 1.

#include "world.h"

#define COUNT 100
#define ROUNDS 1
#define NONBLOCKING 0
#define FATAL_ERRORS 0

enum { TAG = 7 };

int main(void) {
    start_mpi(FATAL_ERRORS);
    int *buffer = guarded_ints(COUNT);
    for (long round = 0; round < ROUNDS; round++) {
        for (long index = 0; index < COUNT; index++) buffer[index] = rank == 0 ? element(0, round, index) : UNWRITTEN;
        if (NONBLOCKING && rank < 2) {
            MPI_Request request;
            if (rank == 0) CHECK_MPI(MPI_Isend(buffer, COUNT, MPI_INT, 1, TAG, MPI_COMM_WORLD, &request));
            if (rank == 1) CHECK_MPI(MPI_Irecv(buffer, COUNT, MPI_INT, 0, TAG, MPI_COMM_WORLD, &request));
            CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        } else {
            if (rank == 0) CHECK_MPI(MPI_Send(buffer, COUNT, MPI_INT, 1, TAG, MPI_COMM_WORLD));
            if (rank == 1) CHECK_MPI(MPI_Recv(buffer, COUNT, MPI_INT, 0, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        }
        if (rank == 1) VERIFY("the message from rank 0", buffer, COUNT, element(0, round, index));
        end_round();
    }
    CHECK_MPI(MPI_Finalize());
    return 0;
}
