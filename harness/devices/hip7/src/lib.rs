//! A virtual `libamdhip64.so.7`: HIP 7.2.

use rankle_virtual_hip::status::{Status, refuse};
use rankle_virtual_hip::{MemoryTypes, Release, pointer, properties, version};

rankle_device_model::ffi::export! {
    version::<Hip7> as hipRuntimeGetVersion hipDriverGetVersion,
    pointer::attributes::<Hip7> as hipPointerGetAttributes,
    pointer::attribute::<Hip7> as hipPointerGetAttribute,
    properties::first_layout as hipGetDevicePropertiesR0000,
    properties::second_layout as hipGetDevicePropertiesR0600,
}

rankle_device_model::ffi::unsupported! { refuse => Status:
    hipChooseDeviceR0000 hipChooseDeviceR0600 hipDrvGraphAddMemFreeNode hipDrvGraphExecMemcpyNodeSetParams
    hipDrvGraphExecMemsetNodeSetParams hipDrvGraphMemcpyNodeGetParams hipDrvGraphMemcpyNodeSetParams
    hipDrvLaunchKernelEx hipEventRecordWithFlags hipExtGetLastError hipGetDriverEntryPoint
    hipGetDriverEntryPoint_spt hipGetFuncBySymbol hipGetProcAddress hipGraphAddBatchMemOpNode
    hipGraphBatchMemOpNodeGetParams hipGraphBatchMemOpNodeSetParams hipGraphExecBatchMemOpNodeSetParams
    hipGraphExecGetFlags hipGraphExecNodeSetParams hipGraphInstantiateWithParams hipGraphNodeSetParams
    hipKernelGetLibrary hipKernelGetName hipLaunchKernelExC hipLibraryEnumerateKernels hipLibraryGetKernel
    hipLibraryGetKernelCount hipLibraryLoadData hipLibraryLoadFromFile hipLibraryUnload hipLinkAddData
    hipLinkAddFile hipLinkComplete hipLinkCreate hipLinkDestroy hipMemAdvise_v2 hipMemGetHandleForAddressRange
    hipMemPrefetchAsync_v2 hipMemcpy2DArrayToArray hipMemcpy3DBatchAsync hipMemcpy3DPeer hipMemcpy3DPeerAsync
    hipMemcpyAtoA hipMemcpyAtoD hipMemcpyAtoHAsync hipMemcpyBatchAsync hipMemcpyDtoA hipMemcpyHtoAAsync
    hipMemsetD2D16 hipMemsetD2D16Async hipMemsetD2D32 hipMemsetD2D32Async hipMemsetD2D8 hipMemsetD2D8Async
    hipModuleGetFunctionCount hipModuleLoadFatBinary hipOccupancyAvailableDynamicSMemPerBlock
    hipSetValidDevices hipStreamBatchMemOp hipStreamBeginCaptureToGraph hipStreamCopyAttributes
    hipStreamGetAttribute hipStreamGetId hipStreamSetAttribute
}

struct Hip7;

impl Release for Hip7 {
    const VERSION: i32 = 70_200_000;
    const MEMORY_TYPES: MemoryTypes = MemoryTypes { unregistered: Some(0), host: 1, device: 2, managed: 3 };
}
