//! A rank's NVIDIA GPU, through the driver API.

use std::ffi::{c_int, c_uint, c_void};

use crate::{Job, Library, Step, Stop};

crate::functions! {
    struct Driver {
        fn cuInit(c_uint) -> c_int;
        fn cuDeviceGetCount(*mut c_int) -> c_int;
        fn cuDevicePrimaryCtxRetain(*mut *mut c_void, c_int) -> c_int;
        fn cuCtxSetCurrent(*mut c_void) -> c_int;
        fn cuCtxSynchronize() -> c_int;
        fn cuMemAlloc_v2(*mut u64, usize) -> c_int;
        fn cuMemAllocManaged(*mut u64, usize, c_uint) -> c_int;
        fn cuMemFree_v2(u64) -> c_int;
        fn cuMemcpyHtoD_v2(u64, *const u8, usize) -> c_int;
        fn cuMemcpyDtoH_v2(*mut u8, u64, usize) -> c_int;
    }
}

/// A device whose primary context is current.
pub struct Gpu<'job> {
    job: &'job Job,
    driver: Driver,
}

/// Device memory. It is freed by [`Gpu::free`] and not when dropped, since after an error nothing more is called.
#[derive(Debug)]
pub struct DeviceBuffer {
    address: u64,
    length: usize,
}

impl DeviceBuffer {
    /// Its address, which the host must not follow.
    pub fn pointer(&self) -> *mut c_void {
        self.address as _
    }
}

/// `inject` has recorded the error.
fn check(status: c_int) -> Step {
    if status == 0 { Ok(()) } else { Err(Stop::Failed) }
}

impl<'job> Gpu<'job> {
    /// The rank's own device, or a shared one where there are fewer devices than ranks.
    pub fn of_rank(job: &'job Job) -> Step<Self> {
        Self::open(job, job.rank.0)
    }

    /// The device with this number, counted round the devices that there are.
    pub fn open(job: &'job Job, number: u32) -> Step<Self> {
        let driver = Driver::load(&Library::open(job, "libcuda.so.1")?)?;
        let usable = |call: &str, status| match status {
            0 => Ok(()),
            _ => Err(Stop::Unable(format!("the CUDA device is unusable: {call} returned {status}"))),
        };
        let (mut count, mut context) = (0, std::ptr::null_mut());
        // SAFETY: each pointer is to a local of the type that the call stores.
        unsafe {
            usable("cuInit", (driver.cuInit)(0))?;
            usable("cuDeviceGetCount", (driver.cuDeviceGetCount)(&mut count))?;
            let device = number as c_int % count.max(1);
            usable("cuDevicePrimaryCtxRetain", (driver.cuDevicePrimaryCtxRetain)(&mut context, device))?;
            usable("cuCtxSetCurrent", (driver.cuCtxSetCurrent)(context))?;
        }
        Ok(Self { job, driver })
    }

    pub fn allocate(&self, length: usize) -> Step<DeviceBuffer> {
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        check(unsafe { (self.driver.cuMemAlloc_v2)(&mut address, length) })
            .map(|()| DeviceBuffer { address, length })
    }

    pub fn allocate_managed(&self, length: usize) -> Step<DeviceBuffer> {
        const ATTACH_GLOBAL: c_uint = 1;
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        check(unsafe { (self.driver.cuMemAllocManaged)(&mut address, length, ATTACH_GLOBAL) })?;
        Ok(DeviceBuffer { address, length })
    }

    pub fn free(&self, buffer: DeviceBuffer) -> Step {
        // SAFETY: the buffer is live, and is consumed.
        check(unsafe { (self.driver.cuMemFree_v2)(buffer.address) })
    }

    /// Sets every byte, and waits until the device has them.
    pub fn fill(&self, buffer: &DeviceBuffer, byte: impl Fn(usize) -> u8) -> Step {
        let bytes: Vec<u8> = (0..buffer.length).map(byte).collect();
        // SAFETY: both sides hold `length` bytes.
        self.succeeded("cuMemcpyHtoD", unsafe {
            (self.driver.cuMemcpyHtoD_v2)(buffer.address, bytes.as_ptr(), bytes.len())
        })?;
        self.synchronize()
    }

    pub fn read(&self, buffer: &DeviceBuffer) -> Step<Vec<u8>> {
        let mut bytes = vec![0; buffer.length];
        // SAFETY: both sides hold `length` bytes.
        let status =
            unsafe { (self.driver.cuMemcpyDtoH_v2)(bytes.as_mut_ptr(), buffer.address, bytes.len()) };
        self.succeeded("cuMemcpyDtoH", status).map(|()| bytes)
    }

    pub fn synchronize(&self) -> Step {
        // SAFETY: it takes no arguments.
        self.succeeded("cuCtxSynchronize", unsafe { (self.driver.cuCtxSynchronize)() })
    }

    fn succeeded(&self, call: &str, status: c_int) -> Step {
        if status == 0 { Ok(()) } else { Err(self.job.error(call, status.into())) }
    }
}
