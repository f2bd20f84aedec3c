//! NVML must agree with the driver.

use super::calls::{CUDA, LARGE, allocate, start};
use crate::api::Api;
use crate::{get, ok};

static NVML: Api = Api::new("libnvidia-ml.so.1");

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
