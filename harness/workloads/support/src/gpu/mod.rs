//! A rank's GPU, NVIDIA's or AMD's.

mod cuda;
mod hip;

use std::ffi::{c_int, c_uint, c_void};

pub use hip::select_hip_device;
use rankle_protocol::device::DeviceKind;

use crate::{Job, Step, Stop};

/// The calls that CUDA's driver and HIP offer in the same shape.
struct Calls {
    allocate: unsafe extern "C" fn(*mut u64, usize) -> c_int,
    allocate_managed: unsafe extern "C" fn(*mut u64, usize, c_uint) -> c_int,
    free: unsafe extern "C" fn(u64) -> c_int,
    export: unsafe extern "C" fn(*mut IpcHandle, u64) -> c_int,
    to_device: Named<unsafe extern "C" fn(u64, *const u8, usize) -> c_int>,
    to_host: Named<unsafe extern "C" fn(*mut u8, u64, usize) -> c_int>,
    synchronize: Named<unsafe extern "C" fn() -> c_int>,
}

/// A call that `inject` does not see, with the name to report its errors under.
type Named<F> = (&'static str, F);

type IpcHandle = [u64; 8];

/// A device that is current.
pub struct Gpu<'job> {
    job: &'job Job,
    calls: Calls,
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

/// A failure to start says nothing about the stack.
fn usable(vendor: &str, call: &str, status: c_int) -> Step {
    match status {
        0 => Ok(()),
        _ => Err(Stop::Unable(format!("the {vendor} device is unusable: {call} returned {status}"))),
    }
}

impl<'job> Gpu<'job> {
    /// The rank's own device, or a shared one where there are fewer devices than ranks.
    pub fn of_rank(job: &'job Job) -> Step<Self> {
        Self::open(job, job.rank.0)
    }

    /// The device with this number, counted round the devices that there are.
    pub fn open(job: &'job Job, number: u32) -> Step<Self> {
        let open = if job.plan.device == Some(DeviceKind::Rocm) { hip::open } else { cuda::open };
        Ok(Self { job, calls: open(job, number)? })
    }

    pub fn allocate(&self, length: usize) -> Step<DeviceBuffer> {
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        check(unsafe { (self.calls.allocate)(&mut address, length) })
            .map(|()| DeviceBuffer { address, length })
    }

    pub fn allocate_managed(&self, length: usize) -> Step<DeviceBuffer> {
        const ATTACH_GLOBAL: c_uint = 1;
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        check(unsafe { (self.calls.allocate_managed)(&mut address, length, ATTACH_GLOBAL) })?;
        Ok(DeviceBuffer { address, length })
    }

    pub fn free(&self, buffer: DeviceBuffer) -> Step {
        // SAFETY: the buffer is live, and is consumed.
        check(unsafe { (self.calls.free)(buffer.address) })
    }

    /// Gets the buffer's IPC handle, and gives it to nobody.
    pub fn export(&self, buffer: &DeviceBuffer) -> Step {
        // SAFETY: it stores one handle, and the buffer is live.
        check(unsafe { (self.calls.export)(&mut IpcHandle::default(), buffer.address) })
    }

    /// Sets every byte, and waits until the device has them.
    pub fn fill(&self, buffer: &DeviceBuffer, byte: impl Fn(usize) -> u8) -> Step {
        let bytes: Vec<u8> = (0..buffer.length).map(byte).collect();
        // SAFETY: both sides hold `length` bytes.
        self.succeeded(self.calls.to_device.0, unsafe {
            (self.calls.to_device.1)(buffer.address, bytes.as_ptr(), bytes.len())
        })?;
        self.synchronize()
    }

    pub fn read(&self, buffer: &DeviceBuffer) -> Step<Vec<u8>> {
        let mut bytes = vec![0; buffer.length];
        // SAFETY: both sides hold `length` bytes.
        let status = unsafe { (self.calls.to_host.1)(bytes.as_mut_ptr(), buffer.address, bytes.len()) };
        self.succeeded(self.calls.to_host.0, status).map(|()| bytes)
    }

    pub fn synchronize(&self) -> Step {
        // SAFETY: it takes no arguments.
        self.succeeded(self.calls.synchronize.0, unsafe { (self.calls.synchronize.1)() })
    }

    fn succeeded(&self, call: &str, status: c_int) -> Step {
        if status == 0 { Ok(()) } else { Err(self.job.error(call, status.into())) }
    }
}
