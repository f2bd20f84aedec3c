//! The calls that the checks of CUDA share.

use crate::api::Api;
use crate::streams::{BYTES, Streams};
use crate::{get, ipc, measure, ok, status};

pub static CUDA: Api = Api::new("libcuda.so.1");

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;
pub const NOT_READY: i32 = 600;

/// Large enough to stand out from whatever else a real driver allocates meanwhile.
pub const LARGE: usize = measure::SHARED;

/// Makes the first device's primary context current.
pub fn start() -> usize {
    ok!(CUDA.cuInit(0u32));
    let context = get!(usize: CUDA.cuDevicePrimaryCtxRetain(0i32));
    ok!(CUDA.cuCtxSetCurrent(context));
    context
}

pub fn allocate(bytes: usize) -> usize {
    get!(usize: CUDA.cuMemAlloc_v2(bytes))
}

pub fn write(address: usize, data: &[u8]) {
    ok!(CUDA.cuMemcpyHtoD_v2(address, data.as_ptr(), data.len()));
    ok!(CUDA.cuCtxSynchronize());
}

pub fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(CUDA.cuMemcpyDtoH_v2(data.as_mut_ptr(), address, bytes));
    data
}

pub fn free_bytes() -> usize {
    get!(usize: CUDA.cuMemGetInfo_v2(&mut 0usize))
}

pub const GPU: ipc::Gpu = ipc::Gpu {
    importer: "cuda::ipc::importer",
    start: || _ = start(),
    allocate,
    free: |buffer| ok!(CUDA.cuMemFree_v2(buffer)),
    write,
    read,
    free_bytes,
    export: |buffer| get!(ipc::Handle: CUDA.cuIpcGetMemHandle(buffer)),
    open: |handle| get!(usize: CUDA.cuIpcOpenMemHandle_v2(handle, ipc::LAZY_ENABLE_PEER_ACCESS)),
    close: |buffer| ok!(CUDA.cuIpcCloseMemHandle(buffer)),
};

/// Reads the status of a query, which is the same on CUDA and HIP.
pub fn is_ready(status: i32) -> bool {
    assert!([0, NOT_READY].contains(&status), "a query returned {status}");
    status == 0
}

pub const STREAMS: Streams = Streams {
    start: GPU.start,
    allocate,
    allocate_pinned: |bytes| get!(usize: CUDA.cuMemAllocHost_v2(bytes)),
    read,
    create: || get!(usize: CUDA.cuStreamCreate(1u32)),
    fill: |buffer, value, stream| ok!(CUDA.cuMemsetD8Async(buffer, value, BYTES, stream)),
    copy_to_host: |to, from, stream| ok!(CUDA.cuMemcpyDtoHAsync_v2(to, from, BYTES, stream)),
    launch_on_host: |stream, function, data| ok!(CUDA.cuLaunchHostFunc(stream, function, data)),
    is_done: |stream| is_ready(status!(CUDA.cuStreamQuery(stream))),
    synchronize: |stream| ok!(CUDA.cuStreamSynchronize(stream)),
    record: |stream| {
        let event = get!(usize: CUDA.cuEventCreate(0u32));
        ok!(CUDA.cuEventRecord(event, stream));
        event
    },
    has_happened: |event| is_ready(status!(CUDA.cuEventQuery(event))),
    wait_for_event: |stream, event| ok!(CUDA.cuStreamWaitEvent(stream, event, 0u32)),
};
