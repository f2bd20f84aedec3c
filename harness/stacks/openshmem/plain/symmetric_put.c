// Each PE allocates two symmetric blocks, and puts data into the second block of the next PE.

#include <shmem.h>

#include "workload.h"

#define FIRST_BLOCK 2097152
#define BLOCK 4096
#define ROUNDS 1

int main(void) {
    shmem_init();
    int pe = shmem_my_pe(), pes = shmem_n_pes(), sender = (pe + pes - 1) % pes;
    unsigned char *data = allocate(BLOCK);
    for (long round = 0; round < ROUNDS; round++) {
        for (size_t index = 0; index < BLOCK; index++) data[index] = pattern(round * pes + pe, index);
        void *first = CHECK_POINTER(shmem_malloc(FIRST_BLOCK));  // It only takes up room.
        unsigned char *block = CHECK_POINTER(shmem_malloc(BLOCK));
        memset(block, 0, BLOCK);
        shmem_barrier_all();
        shmem_putmem(block, data, BLOCK, (pe + 1) % pes);
        shmem_barrier_all();
        VERIFY("the put from the PE before", block, BLOCK, pattern(round * pes + sender, index));
        shmem_free(block);
        shmem_free(first);
        end_round();
    }
    shmem_finalize();
    return 0;
}
