// Each rank puts ints into the whole of the next rank's window, or gets them from it.

#include "transfer.h"

#define COUNT 100
#define GET 0

int main(void) {
    start_mpi(0);
    int *source = guarded_ints(COUNT), *target = guarded_ints(COUNT);
    for (long index = 0; index < COUNT; index++) {
        source[index] = element(rank, 0, index);
        target[index] = UNWRITTEN;
    }
    transfer(source, target, COUNT, GET);
    VERIFY("the data from the neighbour", target, COUNT, element(GET ? next : previous, 0, index));
    end_round();
    CHECK_MPI(MPI_Finalize());
    return 0;
}
