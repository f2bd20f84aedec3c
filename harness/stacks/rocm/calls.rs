// The calls of AMD's HIP runtime, and of the HSA runtime on which HIP and UCX rest.

calls! {
    [] {
        HipMalloc "hipMalloc" Driver, Status [NewDeviceBuffer, Size];
        HipMallocManaged "hipMallocManaged" Driver, Status [NewDeviceBuffer, Size];
        HipFree "hipFree" Driver, Status [];
        HipHostMalloc "hipHostMalloc" Driver, Status [NewHostBuffer, Size];
        HipHostAlloc "hipHostAlloc" Driver, Status [NewHostBuffer, Size];
        HipMallocHost "hipMallocHost" Driver, Status [NewHostBuffer, Size];
        HipMemAllocHost "hipMemAllocHost" Driver, Status [NewHostBuffer, Size];
        HipHostFree "hipHostFree" Driver, Status [];
        HipFreeHost "hipFreeHost" Driver, Status [];
        HipHostRegister "hipHostRegister" Driver, Status [];
        HipHostUnregister "hipHostUnregister" Driver, Status [];
        HipDeviceReset "hipDeviceReset" Driver, Status [];
        HipIpcGetMemHandle "hipIpcGetMemHandle" Driver, Status [];
        HipIpcOpenMemHandle "hipIpcOpenMemHandle" Driver, Status [];
        HipIpcCloseMemHandle "hipIpcCloseMemHandle" Driver, Status [];
    }
    // HSA's allocator is left out, because UCX redirects its imports to learn which memory is a GPU's.
    [] {
        HsaAmdIpcMemoryCreate "hsa_amd_ipc_memory_create" Driver, Status [];
        HsaAmdIpcMemoryAttach "hsa_amd_ipc_memory_attach" Driver, Status [];
        HsaAmdIpcMemoryDetach "hsa_amd_ipc_memory_detach" Driver, Status [];
    }
}
