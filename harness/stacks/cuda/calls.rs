// The calls of the CUDA driver, and of the CUDA runtime where that is a shared library.

calls! {
    [VersionedName] {
        CuMemAlloc "cuMemAlloc" Driver, Status [NewDeviceBuffer, Size];
        CuMemAllocManaged "cuMemAllocManaged" Driver, Status [NewDeviceBuffer, Size];
        CuMemFree "cuMemFree" Driver, Status [];
        CuMemAllocHost "cuMemAllocHost" Driver, Status [NewHostBuffer, Size];
        CuMemHostAlloc "cuMemHostAlloc" Driver, Status [NewHostBuffer, Size];
        CuMemFreeHost "cuMemFreeHost" Driver, Status [];
        CuMemHostRegister "cuMemHostRegister" Driver, Status [];
        CuMemHostUnregister "cuMemHostUnregister" Driver, Status [];
        CuIpcGetMemHandle "cuIpcGetMemHandle" Driver, Status [];
        CuIpcOpenMemHandle "cuIpcOpenMemHandle" Driver, Status [];
        CuIpcCloseMemHandle "cuIpcCloseMemHandle" Driver, Status [];
    }
    [WrapsDriver] {
        CudaMalloc "cudaMalloc" Driver, Status [NewDeviceBuffer, Size];
        CudaMallocManaged "cudaMallocManaged" Driver, Status [NewDeviceBuffer, Size];
        CudaFree "cudaFree" Driver, Status [];
        CudaMallocHost "cudaMallocHost" Driver, Status [NewHostBuffer, Size];
        CudaHostAlloc "cudaHostAlloc" Driver, Status [NewHostBuffer, Size];
        CudaFreeHost "cudaFreeHost" Driver, Status [];
        CudaHostRegister "cudaHostRegister" Driver, Status [];
        CudaHostUnregister "cudaHostUnregister" Driver, Status [];
        CudaIpcGetMemHandle "cudaIpcGetMemHandle" Driver, Status [];
        CudaIpcOpenMemHandle "cudaIpcOpenMemHandle" Driver, Status [];
        CudaIpcCloseMemHandle "cudaIpcCloseMemHandle" Driver, Status [];
    }
}
