// Measures what loading a library costs. Three ranks take turns, so that each order of steps has a fresh process:
// rank 0 only allocates, rank 1 loads the library and allocates, and rank 2 loads it between two allocations.

#include "device_memory.h"
#include "exchange.h"
#ifdef HAS_DEVICE
#include "gpu.h"
#endif

#define LIBRARY "libnccl.so.2"
// The library's own pair of functions like cudaMalloc and cudaFree, with a comma between.
#define ALLOCATOR ""
#define RANKS_PER_GPU 1
#define HOST_BUDGET 67108864
#define DEVICE_BUDGET 268435456

struct usage { long host, device; };

static const char *setting(const char *variable, const char *otherwise) {
    return getenv(variable) ? getenv(variable) : otherwise;
}

// A number, which may end in KiB, MiB or GiB.
static long size_setting(const char *variable, long otherwise) {
    if (!getenv(variable)) return otherwise;
    char *unit;
    long number = strtol(getenv(variable), &unit, 10);
    return number << (strchr(unit, 'K') ? 10 : strchr(unit, 'M') ? 20 : strchr(unit, 'G') ? 30 : 0);
}

#ifdef HAS_DEVICE
// The library's code reaches the device only once the CUDA runtime that it has registered with starts.
static void start_runtime(void *library) {
    const char *usual = dlsym(library, "cudaMalloc") ? "cudaMalloc,cudaFree" : "ncclMemAlloc,ncclMemFree";
    const char *pair = setting("LIBCOST_ALLOCATOR", ALLOCATOR);
    char first[256], second[256];
    REQUIRE(sscanf(*pair ? pair : usual, " %255[^, ] , %255s", first, second) == 2);
    int (*allocate_buffer)(void **, size_t) = dlsym(library, first), (*free_buffer)(void *) = dlsym(library, second);
    REQUIRE(allocate_buffer && free_buffer);
    void *buffer;
    check(first, allocate_buffer(&buffer, 8));
    check(second, free_buffer(buffer));
}
#endif

static struct usage probe(void *library) {
    struct usage usage = {0, 0};
#ifdef HAS_DEVICE
    gpu_open(0);
    gpu_free(gpu_allocate(8));
    if (library) start_runtime(library);
    size_t free_bytes, total;
    REQUIRE(get_device_memory(&free_bytes, &total));
    usage.device = total - free_bytes;
#endif
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &usage.host) == 1 && fclose(file) == 0);
    usage.host *= sysconf(_SC_PAGESIZE);
    return usage;
}

static void compare(const char *place, long cost, long budget) {
    cost *= size_setting("LIBCOST_RANKS_PER_GPU", RANKS_PER_GPU);
    report("%s: loading takes %ld bytes of %s memory, and the budget is %ld", cost > budget ? "over budget" : "measured",
           cost, place, budget);
}

int main(void) {
    int rank = own_rank();
    while (rank > 0 && !has_ended(rank - 1)) usleep(2000);
    struct usage before;
    if (rank != 1) before = probe(NULL);
    if (rank < 2) share(0, "usage", 0, &before, sizeof before);
    if (rank == 0) return 0;

    void *library = dlopen(setting("LIBCOST_LIBRARY", LIBRARY), RTLD_NOW);
    REQUIRE(library != NULL);
    struct usage after = probe(library);
    compare("host", after.host - before.host, size_setting("LIBCOST_HOST_BUDGET", HOST_BUDGET));
    compare("device", after.device - before.device, size_setting("LIBCOST_DEVICE_BUDGET", DEVICE_BUDGET));
    return 0;
}
