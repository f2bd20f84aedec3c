// In each round, every rank creates an object, uses it and frees it.

#include "transfer.h"

#define OBJECT "communicator"
#define ROUNDS 400

enum { INTS = 16 };

static int is(const char *object) { return strcmp(OBJECT, object) == 0; }

static void use_one(int *send, int *receive) {
    MPI_Comm comm = MPI_COMM_WORLD;
    if (is("communicator")) {
        MPI_Comm copy;
        CHECK_MPI(MPI_Comm_dup(comm, &copy));
        CHECK_MPI(MPI_Allreduce(send, receive, INTS, MPI_INT, MPI_SUM, copy));
        CHECK_MPI(MPI_Comm_free(&copy));
    } else if (is("window")) {
        transfer(send, receive, INTS, 0);
    } else if (is("datatype")) {
        MPI_Datatype block;
        CHECK_MPI(MPI_Type_contiguous(INTS, MPI_INT, &block));
        CHECK_MPI(MPI_Type_commit(&block));
        CHECK_MPI(MPI_Sendrecv(send, 1, block, next, 0, receive, 1, block, previous, 0, comm, MPI_STATUS_IGNORE));
        CHECK_MPI(MPI_Type_free(&block));
    } else {
        REQUIRE(is("request"));
        MPI_Request requests[2];
        MPI_Status statuses[2];
        CHECK_MPI(MPI_Recv_init(receive, INTS, MPI_INT, previous, 0, comm, &requests[0]));
        CHECK_MPI(MPI_Send_init(send, INTS, MPI_INT, next, 0, comm, &requests[1]));
        CHECK_MPI(MPI_Startall(2, requests));
        CHECK_MPI(MPI_Waitall(2, requests, statuses));
        CHECK_MPI(MPI_Request_free(&requests[0]));
        CHECK_MPI(MPI_Request_free(&requests[1]));
    }
}

int main(void) {
    start_mpi(0);
    int *send = guarded_ints(INTS), *receive = guarded_ints(INTS);
    for (long round = 0; round < ROUNDS; round++) {
        for (int index = 0; index < INTS; index++) {
            send[index] = element(rank, round, index);
            receive[index] = UNWRITTEN;
        }
        use_one(send, receive);
        VERIFY("the data that arrived", receive, INTS,
               is("communicator") ? sum_of_elements(round, index) : element(previous, round, index));
        end_round();
    }
    CHECK_MPI(MPI_Finalize());
    return 0;
}
