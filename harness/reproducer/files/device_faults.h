// Faults on device memory.

#include <sys/auxv.h>

#include "device_memory.h"
#include "wrappers.h"

// Whether the wrapper was called by the program itself, and not by a library that allocates for its own needs.
#define IS_CALLED_BY_PROGRAM() is_in_program(__builtin_return_address(0))
static inline int is_in_program(void *address) {
    Dl_info caller, program;
    return dladdr(address, &caller) && dladdr((void *)getauxval(AT_ENTRY), &program) &&
           caller.dli_fbase == program.dli_fbase;
}

// The `index`th number of SplitMix64.
static inline uint64_t split_mix(uint64_t seed, uint64_t index) {
    uint64_t state = seed + (index + 1) * 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
    state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
    return state ^ (state >> 31);
}

enum { DEVICE_PAGE = 2 << 20, MOST_BUFFERS = 4096 };

// Whether a new buffer overlaps one that the program has had. It then stays allocated, so that the next lies elsewhere.
static inline int occupy_if_used_before(char *start, size_t bytes) {
    static struct { char *start, *end; } earlier[MOST_BUFFERS];
    static int count;
    for (int number = 0; number < count; number++) {
        if (earlier[number].start >= start + bytes || start >= earlier[number].end) continue;
        size_t grain = bytes > DEVICE_PAGE / 2 ? DEVICE_PAGE : 512;
        bytes_held_by_faults += (bytes + grain - 1) / grain * grain;
        return 1;
    }
    if (count < MOST_BUFFERS) earlier[count].start = start, earlier[count++].end = start + bytes;
    return 0;
}

// Takes the GPU's free memory, all but `left` bytes. A driver may have no single block that large.
static inline void exhaust_device(size_t left) {
    static __thread int is_exhausting;
    int (*allocate)(void **, size_t) = gpu_function("cuMemAlloc_v2", "hipMalloc");
    if (!allocate || is_exhausting) return;
    is_exhausting = 1;
    for (size_t chunk = SIZE_MAX, free_bytes, total; get_device_memory(&free_bytes, &total) && free_bytes > left;) {
        if (chunk > free_bytes - left) chunk = free_bytes - left;
        chunk -= chunk % (chunk >= DEVICE_PAGE ? DEVICE_PAGE : 512);
        void *block;
        if (chunk == 0) break;
        if (allocate(&block, chunk) == 0) bytes_held_by_faults += chunk;
        else chunk /= 2;
    }
    is_exhausting = 0;
}
