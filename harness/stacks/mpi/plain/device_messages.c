// In each round, rank 0 allocates GPU buffers and sends them to new ones of rank 1, and both free them.

#include "world.h"
#include "gpu.h"

#define SIZE 2097152
#define ROUNDS 8
#define IN_FLIGHT 1
#define KEEP_BUFFERS 0
#define BYPASS_FREE_HOOK 0
#define BANDWIDTH 0

// The end of each buffer is a guard zone, so that buffers keep their round sizes.
enum { GUARD = 4096, LENGTH = SIZE - GUARD };

static void *buffers[IN_FLIGHT];
static unsigned char *host;

static void transfer(void) {
    MPI_Comm comm = MPI_COMM_WORLD;
    static MPI_Request requests[IN_FLIGHT];
    static MPI_Status statuses[IN_FLIGHT];
    if (IN_FLIGHT == 1) {
        if (rank == 0) CHECK_MPI(MPI_Send(buffers[0], LENGTH, MPI_UINT8_T, 1, 0, comm));
        if (rank == 1) CHECK_MPI(MPI_Recv(buffers[0], LENGTH, MPI_UINT8_T, 0, 0, comm, MPI_STATUS_IGNORE));
    } else if (rank < 2) {
        for (int slot = 0; slot < IN_FLIGHT; slot++) {
            if (rank == 0) CHECK_MPI(MPI_Isend(buffers[slot], LENGTH, MPI_UINT8_T, 1, 0, comm, &requests[slot]));
            if (rank == 1) CHECK_MPI(MPI_Irecv(buffers[slot], LENGTH, MPI_UINT8_T, 0, 0, comm, &requests[slot]));
        }
        CHECK_MPI(MPI_Waitall(IN_FLIGHT, requests, statuses));
    }
}

static void transfer_and_verify(long round) {
    for (int slot = 0; slot < IN_FLIGHT; slot++) {
        if (!buffers[slot]) buffers[slot] = gpu_allocate(SIZE);
    }
    for (int slot = 0; slot < IN_FLIGHT; slot++) {
        for (size_t index = 0; index < LENGTH; index++) host[index] = rank == 0 ? pattern(round * IN_FLIGHT + slot, index) : 0;
        memset(host + LENGTH, rank == 0 ? 0 : GUARD_BYTE, GUARD);
        gpu_write(buffers[slot], host, SIZE);
    }
    transfer();
    for (int slot = 0; rank == 1 && slot < IN_FLIGHT; slot++) {
        gpu_read(host, buffers[slot], SIZE);
        VERIFY("a message from rank 0", host, LENGTH, pattern(round * IN_FLIGHT + slot, index));
        verify_guard("past the device buffer", host + LENGTH, GUARD);
    }
}

static void free_buffers(void) {
    for (int slot = 0; slot < IN_FLIGHT && buffers[slot]; slot++) {
        // MPICH learns of a free only by standing in front of the call, which takes being linked before CUDA.
        if (BYPASS_FREE_HOOK) gpu_free_through_driver(buffers[slot]);
        else gpu_free(buffers[slot]);
        buffers[slot] = NULL;
    }
}

static void print_bandwidth(void) {
    enum { REPEATS = 16 };
    transfer_and_verify(ROUNDS);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    double start = MPI_Wtime();
    for (int repeat = 0; repeat < REPEATS; repeat++) transfer();
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    printf("%.0f bytes a second\n", (double)REPEATS * IN_FLIGHT * LENGTH / (MPI_Wtime() - start));
}

int main(void) {
    gpu_open(own_rank());  // An MPI looks for a context as it starts.
    start_mpi(0);
    host = allocate(SIZE);
    // Open MPI connects at the first message, and that one would go through the host.
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (long round = 0; round < ROUNDS; round++) {
        transfer_and_verify(round);
        if (!KEEP_BUFFERS) free_buffers();
        // Ranks may share a device, so none allocates while another measures.
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        end_round();
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }
    if (BANDWIDTH) print_bandwidth();
    free_buffers();
    CHECK_MPI(MPI_Finalize());
    return 0;
}
