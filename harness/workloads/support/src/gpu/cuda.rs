//! An NVIDIA GPU, through the driver API.

use std::ffi::{c_int, c_uint, c_void};

use super::{Calls, IpcHandle, usable};
use crate::{Job, Library, Step};

crate::functions! {
    struct Driver {
        fn cuInit(c_uint) -> c_int;
        fn cuDeviceGetCount(*mut c_int) -> c_int;
        fn cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
        fn cuDevicePrimaryCtxRetain(*mut *mut c_void, c_int) -> c_int;
        fn cuCtxSetCurrent(*mut c_void) -> c_int;
        fn cuCtxSynchronize() -> c_int;
        fn cuStreamQuery(*mut c_void) -> c_int;
        fn cuMemAlloc_v2(*mut u64, usize) -> c_int;
        fn cuMemAllocManaged(*mut u64, usize, c_uint) -> c_int;
        fn cuMemFree_v2(u64) -> c_int;
        fn cuIpcGetMemHandle(*mut IpcHandle, u64) -> c_int;
        fn cuMemcpyHtoD_v2(u64, *const u8, usize) -> c_int;
        fn cuMemcpyDtoH_v2(*mut u8, u64, usize) -> c_int;
    }
}

/// Makes the device's primary context current.
pub fn open(job: &Job, number: u32) -> Step<Calls> {
    let driver = Driver::load(&Library::open(job, "libcuda.so.1")?)?;
    let usable = |call, status| usable("CUDA", call, status);
    let (mut count, mut context) = (0, std::ptr::null_mut());
    // SAFETY: each pointer is to a local of the type that the call stores.
    let device = unsafe {
        usable("cuInit", (driver.cuInit)(0))?;
        usable("cuDeviceGetCount", (driver.cuDeviceGetCount)(&mut count))?;
        let device = number as c_int % count.max(1);
        usable("cuDevicePrimaryCtxRetain", (driver.cuDevicePrimaryCtxRetain)(&mut context, device))?;
        usable("cuCtxSetCurrent", (driver.cuCtxSetCurrent)(context))?;
        device
    };
    Ok(Calls {
        allocate: driver.cuMemAlloc_v2,
        allocate_managed: driver.cuMemAllocManaged,
        free: driver.cuMemFree_v2,
        export: driver.cuIpcGetMemHandle,
        to_device: ("cuMemcpyHtoD", driver.cuMemcpyHtoD_v2),
        to_host: ("cuMemcpyDtoH", driver.cuMemcpyDtoH_v2),
        synchronize: ("cuCtxSynchronize", driver.cuCtxSynchronize),
        query_stream: ("cuStreamQuery", driver.cuStreamQuery),
        attribute: ("cuDeviceGetAttribute", driver.cuDeviceGetAttribute),
        capability: [75, 76],
        device,
    })
}
