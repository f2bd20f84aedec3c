//! Starting, contexts, streams and events.

use std::ffi::c_void;

use super::calls::{CUDA, GPU, LARGE, allocate, free_bytes, read, start};
use crate::{get, ok, status};

pub fn calls_need_a_start_and_a_context() {
    const NOT_INITIALIZED: i32 = 3;
    const INVALID_CONTEXT: i32 = 201;

    assert_eq!(status!(CUDA.cuDeviceGetCount(&mut 0i32)), NOT_INITIALIZED);
    ok!(CUDA.cuInit(0u32));
    assert_eq!(get!(usize: CUDA.cuCtxGetCurrent()), 0);
    assert_eq!(status!(CUDA.cuMemAlloc_v2(&mut 0usize, LARGE)), INVALID_CONTEXT);
    let context = start();
    assert_eq!(get!(usize: CUDA.cuCtxGetCurrent()), context);
    assert_eq!(std::thread::spawn(|| get!(usize: CUDA.cuCtxGetCurrent())).join().unwrap(), 0);
}

pub fn destroying_a_context_frees_its_memory() {
    let primary = start();
    let before = free_bytes();
    let context = get!(usize: CUDA.cuCtxCreate_v2(0u32, 0i32));
    // A real context takes hundreds of megabytes itself.
    let with_context = free_bytes();
    allocate(LARGE);
    assert_eq!(GPU.taken_since(with_context), 1);
    ok!(CUDA.cuCtxDestroy_v2(context));
    assert_eq!(get!(usize: CUDA.cuCtxGetCurrent()), primary);
    assert_eq!(GPU.taken_since(before), 0);
}

pub fn an_event_follows_the_work_of_its_stream() {
    const NON_BLOCKING: u32 = 1;

    start();
    let (stream, event) =
        (get!(usize: CUDA.cuStreamCreate(NON_BLOCKING)), get!(usize: CUDA.cuEventCreate(0u32)));
    let buffer = allocate(4096);
    ok!(CUDA.cuMemsetD8Async(buffer, 7u8, 4096usize, stream));
    ok!(CUDA.cuEventRecord(event, stream));
    ok!(CUDA.cuEventSynchronize(event));
    ok!(CUDA.cuEventQuery(event));
    assert_eq!(read(buffer, 4096), [7; 4096]);
    ok!(CUDA.cuEventDestroy_v2(event));
    ok!(CUDA.cuStreamDestroy_v2(stream));
}

pub fn lookup_finds_a_call_by_its_plain_name() {
    const SYMBOL_NOT_FOUND: i32 = 1;

    start();
    let (mut function, mut result): (Option<extern "C" fn(&mut usize, usize) -> i32>, i32) = (None, -1);
    ok!(CUDA.cuGetProcAddress_v2(c"cuMemAlloc".as_ptr(), &raw mut function, 12000i32, 0u64, &raw mut result));
    let mut buffer = 0;
    assert_eq!((result, function.unwrap()(&mut buffer, 4096)), (0, 0));
    ok!(CUDA.cuMemFree_v2(buffer));

    let mut missing = std::ptr::dangling::<c_void>();
    status!(CUDA.cuGetProcAddress_v2(
        c"cuNoSuchCall".as_ptr(),
        &raw mut missing,
        12000i32,
        0u64,
        &raw mut result
    ));
    assert_eq!((result, missing.is_null()), (SYMBOL_NOT_FOUND, true));
}
