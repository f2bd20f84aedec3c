// The calls of AMD's HIP runtime, and of the HSA runtime on which HIP and UCX rest.

calls! {
    [] {
        HipMalloc "hipMalloc" Driver, Status [NewDeviceBuffer, Size];
        HipExtMallocWithFlags "hipExtMallocWithFlags" Driver, Status [NewDeviceBuffer, Size];
        HipMallocAsync "hipMallocAsync" Driver, Status [NewDeviceBuffer, Size];
        HipMallocFromPoolAsync "hipMallocFromPoolAsync" Driver, Status [NewDeviceBuffer, Size];
        HipMallocManaged "hipMallocManaged" Driver, Status [NewDeviceBuffer, Size];
        HipHostMalloc "hipHostMalloc" Driver, Status [NewHostBuffer, Size];
        HipHostAlloc "hipHostAlloc" Driver, Status [NewHostBuffer, Size];
        HipMallocHost "hipMallocHost" Driver, Status [NewHostBuffer, Size];
        HipMemAllocHost "hipMemAllocHost" Driver, Status [NewHostBuffer, Size];
        HipFreeAsync "hipFreeAsync" Driver, Status [];
        HipHostRegister "hipHostRegister" Driver, Status [];
        HipIpcGetMemHandle "hipIpcGetMemHandle" Driver, Status [];
        HipIpcOpenMemHandle "hipIpcOpenMemHandle" Driver, Status [];
    }
    [WaitsForDevice] {
        HipFree "hipFree" Driver, Status [];
        HipHostFree "hipHostFree" Driver, Status [];
        HipFreeHost "hipFreeHost" Driver, Status [];
        HipHostUnregister "hipHostUnregister" Driver, Status [];
        HipDeviceReset "hipDeviceReset" Driver, Status [];
        HipIpcCloseMemHandle "hipIpcCloseMemHandle" Driver, Status [];
    }
    [WaitsForDevice, FailsQuietly] {
        HipStreamSynchronize "hipStreamSynchronize" Driver, Status [];
        HipDeviceSynchronize "hipDeviceSynchronize" Driver, Status [];
        HipEventSynchronize "hipEventSynchronize" Driver, Status [];
        HipMemcpy "hipMemcpy" Driver, Status [];
        HipMemcpyDtoH "hipMemcpyDtoH" Driver, Status [];
        HipMemcpyAsync "hipMemcpyAsync" Driver, Status [];
        HipMemcpyWithStream "hipMemcpyWithStream" Driver, Status [];
    }
    [PollsDevice, FailsQuietly] {
        HipStreamQuery "hipStreamQuery" Driver, Status [];
        HipEventQuery "hipEventQuery" Driver, Status [];
    }
    [FailsQuietly] {
        HipStreamAddCallback "hipStreamAddCallback" Driver, Status [];
        HipLaunchHostFunc "hipLaunchHostFunc" Driver, Status [];
        // Stacks try it to learn whether there is a GPU.
        HsaInit "hsa_init" Driver, Status [];
    }
    // HSA's allocator is left out, because UCX redirects its imports to learn which memory is a GPU's.
    [] {
        HsaAmdIpcMemoryCreate "hsa_amd_ipc_memory_create" Driver, Status [];
        HsaAmdIpcMemoryAttach "hsa_amd_ipc_memory_attach" Driver, Status [];
        HsaAmdIpcMemoryDetach "hsa_amd_ipc_memory_detach" Driver, Status [];
    }
}
