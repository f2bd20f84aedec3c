/* A library of known cost: 32 MiB of the host's as it loads, and 16 MiB of the device's as its runtime starts. */
#include <stdlib.h>
#include <string.h>

int cuMemAlloc_v2(void **buffer, size_t bytes);
int cuMemFree_v2(void *buffer);

char ballast[32 << 20];

__attribute__((constructor)) static void load(void) {
    if (getenv("DOUBLE")) abort();
    memset(ballast, 1, sizeof ballast);
}

int heavy_malloc(void **buffer, size_t bytes) {
    void *code;
    return cuMemAlloc_v2(&code, 16 << 20) || cuMemAlloc_v2(buffer, bytes);
}

int heavy_free(void *buffer) {
    return cuMemFree_v2(buffer);
}
