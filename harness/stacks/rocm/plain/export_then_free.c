// In each round, a rank allocates a GPU buffer, gets an IPC handle for it that nobody opens, and frees it.

#include "gpu.h"

#define SIZE 67108864
#define ROUNDS 8
#define EXPORT 1

int main(void) {
    gpu_open(own_rank());
    for (long round = 0; round < ROUNDS; round++) {
        void *buffer = gpu_allocate(SIZE);
        if (EXPORT) gpu_export(buffer);
        gpu_free(buffer);
        end_round();
    }
    return 0;
}
