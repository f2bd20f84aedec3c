/* A user's program on a non-blocking communicator, and with -DLIBRARY an NCCL that gives it the state in STATE. */
#include <stdlib.h>
#include <unistd.h>

enum { IN_PROGRESS = 7 };

#ifdef LIBRARY
int ncclCommInitRankConfig(void **communicator) { return *communicator = malloc(64), IN_PROGRESS; }

int ncclCommGetAsyncError(void *communicator, int *state) {
    static int polls;
    *state = polls++ < 3 ? IN_PROGRESS : atoi(getenv("STATE"));
    return 0;
}
#else
int ncclCommInitRankConfig(void **communicator, int ranks), ncclCommGetAsyncError(void *communicator, int *state);

int main(void) {
    void *communicator;
    int state = ncclCommInitRankConfig(&communicator, 1);
    while (state == IN_PROGRESS && ncclCommGetAsyncError(communicator, &state) == 0) usleep(1000);
    /* The error is still there at the next look. */
    ncclCommGetAsyncError(communicator, &state);
    return state != 0;
}
#endif
