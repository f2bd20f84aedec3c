// The memory of the current device, through whichever driver the program has loaded.

#ifndef DEVICE_MEMORY_H
#define DEVICE_MEMORY_H

#include <dlfcn.h>
#include <stddef.h>

// What the faults occupy on the device, which is no leak.
__attribute__((weak)) size_t bytes_held_by_faults;

static inline void *gpu_function(const char *of_cuda, const char *of_hip) {
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *hip = dlsym(RTLD_DEFAULT, of_hip);
    return hip || !cuda ? hip : dlsym(cuda, of_cuda);
}

// Returns 0 if there is no current device.
static inline int get_device_memory(size_t *free_bytes, size_t *total_bytes) {
    enum { ACL_HBM_MEM = 1 };
    int (*of_gpu)(size_t *, size_t *) = gpu_function("cuMemGetInfo_v2", "hipMemGetInfo");
    int (*of_npu)(int, size_t *, size_t *) = dlsym(RTLD_DEFAULT, "aclrtGetMemInfo");
    return of_gpu ? of_gpu(free_bytes, total_bytes) == 0 : of_npu && of_npu(ACL_HBM_MEM, free_bytes, total_bytes) == 0;
}

#endif
