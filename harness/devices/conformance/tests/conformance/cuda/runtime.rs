//! The runtime must agree with the driver.

use super::{CUDA, OUT_OF_MEMORY, read};
use crate::api::Api;
use crate::{get, ok, pattern, status};

pub static RUNTIME: Api = Api::new("libcudart.so.12");
static OLDER: Api = Api::new("libcudart.so.11.0");

/// Not for hardware, where a driver may come without the runtime.
pub fn the_runtime_shares_the_drivers_memory() {
    const HOST_TO_DEVICE: i32 = 1;

    ok!(RUNTIME.cudaSetDevice(1i32));
    assert_eq!(get!(i32: CUDA.cuCtxGetDevice()), 1);
    let data = pattern(4096);
    let buffer = get!(usize: RUNTIME.cudaMalloc(data.len()));
    ok!(RUNTIME.cudaMemcpy(buffer, data.as_ptr(), data.len(), HOST_TO_DEVICE));
    assert_eq!(read(buffer, data.len()), data);

    assert_eq!(status!(RUNTIME.cudaMalloc(&mut 0usize, 1usize << 40)), OUT_OF_MEMORY);
    assert_eq!([(); 2].map(|()| status!(RUNTIME.cudaGetLastError())), [OUT_OF_MEMORY, 0]);
}

/// A library for CUDA 11 may be loaded beside one for CUDA 12.
pub fn both_runtimes_have_one_state() {
    assert_eq!(get!(i32: OLDER.cudaRuntimeGetVersion()), 11080);
    assert_eq!(get!(i32: RUNTIME.cudaRuntimeGetVersion()), 12090);
    assert_eq!(status!(RUNTIME.cudaMalloc(&mut 0usize, 1usize << 40)), OUT_OF_MEMORY);
    assert_eq!(status!(OLDER.cudaGetLastError()), OUT_OF_MEMORY);
    assert_eq!(status!(RUNTIME.cudaGetLastError()), 0);
}

pub fn the_older_properties_end_sooner() {
    const UNTOUCHED: i32 = -1;

    let [mut older, mut newer] = [[UNTOUCHED; 1032 / 4]; 2];
    ok!(OLDER.cudaGetDeviceProperties(&raw mut older, 1i32));
    ok!(RUNTIME.cudaGetDeviceProperties_v2(&raw mut newer, 1i32));
    assert_eq!(older[..728 / 4], newer[..728 / 4]);
    assert_eq!(older[728 / 4..], [UNTOUCHED; (1032 - 728) / 4]);
    // sharedMemPerBlock, maxThreadsPerBlock, major and sharedMemPerBlockOptin.
    assert_eq!([296, 320, 360, 696].map(|offset| older[offset / 4]), [49_152, 1024, 9, 232_448]);
}

pub fn the_older_runtime_finds_the_drivers_calls() {
    let mut function = 0usize;
    ok!(OLDER.cudaGetDriverEntryPoint(c"cuDeviceGet".as_ptr(), &raw mut function, 0u64));
    assert_ne!(function, 0);
}

pub fn no_stream_is_being_captured() {
    const RELAXED: i32 = 2;

    let (mut mode, mut capturing) = (RELAXED, -1);
    for earlier in [0, RELAXED] {
        ok!(RUNTIME.cudaThreadExchangeStreamCaptureMode(&raw mut mode));
        assert_eq!(mode, earlier);
    }
    ok!(RUNTIME.cudaStreamGetCaptureInfo(0usize, &raw mut capturing, 0usize));
    assert_eq!(capturing, 0);
}

pub fn the_per_thread_calls_use_the_threads_own_stream() {
    const PER_THREAD: usize = 2;
    const NOT_READY: i32 = 600;

    super::start();
    let blocking = get!(usize: RUNTIME.cudaStreamCreate());
    let gate = super::STREAMS.stop(blocking);
    // The legacy stream follows the blocking one, and the thread's does not.
    assert_eq!(
        [status!(RUNTIME.cudaStreamQuery(0usize)), status!(RUNTIME.cudaStreamQuery_ptsz(0usize))],
        [NOT_READY, 0]
    );
    drop(gate);
    let _gate = super::STREAMS.stop(PER_THREAD);
    assert_eq!(status!(RUNTIME.cudaStreamQuery_ptsz(0usize)), NOT_READY);
    assert_eq!(status!(RUNTIME.cudaGetLastError()), 0);
}
