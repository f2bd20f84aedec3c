/* A loop that does little but allocate. usage: allocations BLOCKS_PER_ROUND
 * In each of 50 rounds it replaces that many small blocks, from four backtraces, and leaks one. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 50, LIVE_BLOCKS = 1024 };

static void *blocks[LIVE_BLOCKS];
static volatile unsigned calls;

__attribute__((noinline)) static void replace(unsigned number, int depth) {
    if (depth > 0) {
        replace(number, depth - 1);
        calls++;
        return;
    }
    size_t bytes = 16 + number * 2654435761U % 241;
    void **block = &blocks[number % LIVE_BLOCKS];
    free(*block);
    *block = memset(malloc(bytes), 1, bytes);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    unsigned count = atoi(argv[1]);
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned number = 0; number < count; number++) replace(number, 4 + number % 4);
        void *volatile leaked = malloc(1 << 16);
        (void)leaked;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
