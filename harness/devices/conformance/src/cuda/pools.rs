//! Stream-ordered allocation and memory pools.

use super::calls::{CUDA, GPU, INVALID_VALUE, LARGE, STREAMS, free_bytes, start};
use crate::streams::first_byte;
use crate::{get, ipc, ok, status};

const RELEASE_THRESHOLD: i32 = 4;
const USED: i32 = 7;

fn used(pool: usize) -> usize {
    let mut bytes = 0usize;
    ok!(CUDA.cuMemPoolGetAttribute(pool, USED, &raw mut bytes));
    bytes
}

pub fn memory_lives_until_its_stream_reaches_the_free() {
    start();
    let (stream, pinned, before) = ((STREAMS.create)(), STREAMS.pinned_zero(), free_bytes());
    let buffer = get!(usize: CUDA.cuMemAllocAsync(LARGE, stream));
    let gate = STREAMS.stop(stream);
    (STREAMS.fill)(buffer, 2, stream);
    (STREAMS.copy_to_host)(pinned, buffer, stream);
    ok!(CUDA.cuMemFreeAsync(buffer, stream));
    assert_eq!(GPU.taken_since(before), 1);
    drop(gate);
    (STREAMS.synchronize)(stream);
    assert_eq!((first_byte(pinned), GPU.taken_since(before)), (2, 0));
}

pub fn a_pool_keeps_freed_memory_up_to_its_threshold() {
    start();
    let (pool, before) = (get!(usize: CUDA.cuDeviceGetDefaultMemPool(0i32)), free_bytes());
    ok!(CUDA.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX));
    for _ in 0..3 {
        let buffer = get!(usize: CUDA.cuMemAllocAsync(LARGE, 0usize));
        assert_eq!(used(pool), LARGE);
        ok!(CUDA.cuMemFreeAsync(buffer, 0usize));
        ok!(CUDA.cuCtxSynchronize());
        assert_eq!((used(pool), GPU.taken_since(before)), (0, 1));
    }
    ok!(CUDA.cuMemPoolTrimTo(pool, 0usize));
    assert_eq!(GPU.taken_since(before), 0);
}

pub fn a_pools_memory_names_its_pool_and_has_no_ipc_handle() {
    const MEMORY_POOL: i32 = 17;

    start();
    // `CUmemPoolProps`: pinned memory with no handles, on device 0.
    let mut properties = [0i32; 22];
    properties[..4].copy_from_slice(&[1, 0, 1, 0]);
    let pool = get!(usize: CUDA.cuMemPoolCreate(&properties));
    let buffer = get!(usize: CUDA.cuMemAllocFromPoolAsync(LARGE, pool, 0usize));
    ok!(CUDA.cuCtxSynchronize());
    assert_eq!(get!(usize: CUDA.cuPointerGetAttribute(MEMORY_POOL, buffer + 1)), pool);
    assert_eq!(status!(CUDA.cuIpcGetMemHandle(&mut ipc::Handle::default(), buffer)), INVALID_VALUE);
    ok!(CUDA.cuMemPoolDestroy(pool));
    ok!(CUDA.cuMemFree_v2(buffer));
    assert_eq!(
        status!(CUDA.cuMemPoolDestroy(get!(usize: CUDA.cuDeviceGetDefaultMemPool(0i32)))),
        INVALID_VALUE
    );
}
