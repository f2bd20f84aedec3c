//! NVML and the runtime must agree with the driver.

use super::{CUDA, LARGE, OUT_OF_MEMORY, allocate, read, start};
use crate::api::{Api, get, ok, status};
use crate::pattern;

static NVML: Api = Api::new("libnvidia-ml.so.1");
static RUNTIME: Api = Api::new("libcudart.so.12");

pub fn nvml_sees_the_same_device() {
    start();
    let (address, mut device) = (get!([u8; 32]: CUDA.cuDeviceGetPCIBusId(32i32, 0i32)), 0usize);
    ok!(NVML.nvmlInit_v2());
    ok!(NVML.nvmlDeviceGetHandleByPciBusId_v2(address.as_ptr(), &raw mut device));
    let used = || {
        let mut total_free_used = [0usize; 3];
        ok!(NVML.nvmlDeviceGetMemoryInfo(device, &raw mut total_free_used));
        total_free_used[2]
    };
    let before = used();
    allocate(LARGE);
    assert!((used() - before).abs_diff(LARGE) < LARGE / 2);
    ok!(NVML.nvmlShutdown());
}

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
