//! The calls that the checks of CUDA share.

use crate::api::Api;
use crate::{get, ipc, measure, ok};

pub static CUDA: Api = Api::new("libcuda.so.1");

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;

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
