//! The calls that MemFabric looks up and that are not modelled. It refuses to start without them.

use super::status::{Status, refuse};

rankle_device_model::ffi::unsupported! { refuse => Status:
    aclrtBinaryGetFunction aclrtBinaryLoadFromFile aclrtCreateNotify aclrtDestroyNotify aclrtGetNotifyId
    aclrtGetVersion aclrtKernelArgsAppend aclrtKernelArgsFinalize aclrtKernelArgsInit
    aclrtLaunchKernelWithConfig aclrtMemcpy2d aclrtMemcpy2dAsync aclrtMemcpyBatch aclrtSetStreamAttribute
    aclrtStreamAbort aclrtStreamGetId aclrtWaitAndResetNotify aclsysGetVersionStr rtGetDevResAddress
    rtIpcCloseMemory rtIpcDestroyMemoryName rtIpcOpenMemory rtIpcSetMemoryName rtMemcpyAsyncWithoutCheckKind
    rtSetIpcMemorySuperPodPid rtStreamGetCqid rtStreamGetSqid
}

// RDMA: `libra.so` and `libtsdclient.so`.
rankle_device_model::ffi::unsupported! { refuse => Status:
    RaAiQpCreate RaDeregisterMr RaGetIfaddrs RaGetIfnum RaGetNotifyBaseAddr RaGetNotifyMrInfo RaGetQpStatus
    RaGetSockets RaInit RaQpConnectAsync RaQpCreate RaQpCreateWithAttrs RaQpDestroy RaRdevGetHandle RaRdevInit
    RaRdevInitV2 RaRegisterMr RaSendWr RaSendWrV2 RaSetQpAttrQos RaSocketBatchClose RaSocketBatchConnect
    RaSocketBatchConnectLegacy RaSocketDeinit RaSocketInit RaSocketListenStart RaSocketListenStop
    RaSocketWhiteListAdd RaSocketWhiteListDel TsdOpen
}

// `libhccl.so`. With only these two calls, nothing can take it for HCCL.
rankle_device_model::ffi::unsupported!(refuse => Status: HcclCommDestroy HcclCommInitClusterInfoMemConfig);
