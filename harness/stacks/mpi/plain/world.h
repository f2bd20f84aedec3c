// Starting MPI, and the data that the ranks send.

#include <mpi.h>

#include "workload.h"

#define CHECK_MPI(call) check_mpi(#call, (call))
static inline void check_mpi(const char *call, int code) {
    if (code == MPI_SUCCESS) return;
    report("error: %.*s returned %d %s", (int)strcspn(call, "("), call, code, mpi_error_name(code));
    exit(1);  // MPI_Finalize could block now.
}

// What a receive buffer holds until data arrives. No rank sends it.
enum { UNWRITTEN = -1 };

// This rank, the number of ranks, and the ranks before and after this one in a ring.
static int rank, size, previous, next;

static inline void start_mpi(int has_fatal_errors) {
    CHECK_MPI(MPI_Init(NULL, NULL));
    if (!has_fatal_errors) {
        CHECK_MPI(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
        CHECK_MPI(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    previous = (rank + size - 1) % size;
    next = (rank + 1) % size;
}

// What `sender` sends at `index`. It is small, so that sums over many ranks fit.
static inline int element(size_t sender, size_t round, size_t index) {
    return 1 + (sender * 7919 + round * 104729 + index) % 65521;
}

static inline int sum_of_elements(size_t round, size_t index) {
    int sum = 0;
    for (int sender = 0; sender < size; sender++) sum += element(sender, round, index);
    return sum;
}
