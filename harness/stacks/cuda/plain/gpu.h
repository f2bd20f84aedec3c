// The rank's GPU: AMD's through HIP if __HIP_PLATFORM_AMD__ is defined, and otherwise NVIDIA's through the driver API.

#include "workload.h"

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

static inline void gpu_open(int number) {
    int count = 0;
    REQUIRE(hipGetDeviceCount(&count) == hipSuccess && count > 0);
    REQUIRE(hipSetDevice(number % count) == hipSuccess);
}

static inline void *gpu_allocate(size_t bytes) {
    void *buffer;
    CHECK(hipMalloc(&buffer, bytes));
    return buffer;
}

static inline void *gpu_allocate_managed(size_t bytes) {
    void *buffer;
    CHECK(hipMallocManaged(&buffer, bytes, hipMemAttachGlobal));
    return buffer;
}

static inline void gpu_free(void *buffer) { CHECK(hipFree(buffer)); }
static inline void gpu_free_through_driver(void *buffer) { gpu_free(buffer); }

static inline void gpu_export(void *buffer) {
    hipIpcMemHandle_t handle;
    CHECK(hipIpcGetMemHandle(&handle, buffer));
}

static inline void gpu_write(void *to, void *from, size_t bytes) {
    CHECK(hipMemcpyHtoD(to, from, bytes));
    CHECK(hipDeviceSynchronize());
}

static inline void gpu_read(void *to, void *from, size_t bytes) { CHECK(hipMemcpyDtoH(to, from, bytes)); }
static inline void gpu_synchronize(void) { CHECK(hipDeviceSynchronize()); }
static inline int gpu_is_busy(void) { return hipStreamQuery(NULL) == hipErrorNotReady; }

#else
#include <cuda.h>

static inline void gpu_open(int number) {
    int count = 0;
    CUcontext context;
    REQUIRE(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&count) == CUDA_SUCCESS && count > 0);
    REQUIRE(cuDevicePrimaryCtxRetain(&context, number % count) == CUDA_SUCCESS);
    REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

static inline void *gpu_allocate(size_t bytes) {
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, bytes));
    return (void *)buffer;
}

static inline void *gpu_allocate_managed(size_t bytes) {
    CUdeviceptr buffer;
    CHECK(cuMemAllocManaged(&buffer, bytes, CU_MEM_ATTACH_GLOBAL));
    return (void *)buffer;
}

// Frees through the function that the MPI puts in front of the driver's, if it has one.
static inline void gpu_free(void *buffer) {
    CUresult (*free_buffer)(CUdeviceptr) = cuMemFree;
#ifdef MPICH
    Dl_info mpi;
    void *hook = dladdr(MPI_Get_library_version, &mpi) ? dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), "cuMemFree_v2") : NULL;
    if (hook) free_buffer = hook;
#endif
    check("cuMemFree", free_buffer((CUdeviceptr)buffer));
}

static inline void gpu_free_through_driver(void *buffer) {
    CUresult (*free_buffer)(CUdeviceptr) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemFree_v2");
    check("cuMemFree", free_buffer((CUdeviceptr)buffer));
}

static inline void gpu_export(void *buffer) {
    CUipcMemHandle handle;
    CHECK(cuIpcGetMemHandle(&handle, (CUdeviceptr)buffer));
}

static inline void gpu_write(void *to, void *from, size_t bytes) {
    CHECK(cuMemcpyHtoD((CUdeviceptr)to, from, bytes));
    CHECK(cuCtxSynchronize());
}

static inline void gpu_read(void *to, void *from, size_t bytes) { CHECK(cuMemcpyDtoH(to, (CUdeviceptr)from, bytes)); }
static inline void gpu_synchronize(void) { CHECK(cuCtxSynchronize()); }
static inline int gpu_is_busy(void) { return cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY; }
#endif
