//! A rank's GPU, NVIDIA's or AMD's.

mod cuda;
mod hip;

use std::ffi::{c_int, c_uint, c_void};

use rankle_protocol::device::DeviceKind;

use crate::{Job, Library, Step, Stop, succeeded};

/// The calls that CUDA's driver and HIP offer in the same shape.
struct Calls {
    allocate: unsafe extern "C" fn(*mut u64, usize) -> c_int,
    allocate_managed: unsafe extern "C" fn(*mut u64, usize, c_uint) -> c_int,
    free: unsafe extern "C" fn(u64) -> c_int,
    export: unsafe extern "C" fn(*mut IpcHandle, u64) -> c_int,
    to_device: Named<unsafe extern "C" fn(u64, *const u8, usize) -> c_int>,
    to_host: Named<unsafe extern "C" fn(*mut u8, u64, usize) -> c_int>,
    synchronize: Named<unsafe extern "C" fn() -> c_int>,
    query_stream: Named<unsafe extern "C" fn(*mut c_void) -> c_int>,
    attribute: Named<unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int>,
    /// The numbers of the attributes for the major and the minor compute capability.
    capability: [c_int; 2],
    device: c_int,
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

/// Stops as [`Stop::Unable`] if a call fails while the device is opened, since that says nothing about the stack.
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
        match job.plan.device {
            Some(DeviceKind::Rocm) => Self::through_hip(job, number),
            _ => Self::through_cuda(job, number),
        }
    }

    /// Like [`Gpu::open`], for a stack that runs only on NVIDIA's GPUs.
    pub fn through_cuda(job: &'job Job, number: u32) -> Step<Self> {
        Ok(Self { job, calls: cuda::open(job, number)? })
    }

    /// Like [`Gpu::open`], for a stack that runs only on AMD's GPUs. Load the stack first, since it chooses the HIP.
    pub fn through_hip(job: &'job Job, number: u32) -> Step<Self> {
        Ok(Self { job, calls: hip::open(&hip::library(job)?, number)? })
    }

    /// Frees buffers through the function that `stack` puts in front of CUDA's, if it has one.
    pub fn use_free_hook(&mut self, stack: &Library) {
        if self.job.plan.device != Some(DeviceKind::Rocm) {
            // SAFETY: a hook has the type of the call that it replaces.
            self.calls.free = unsafe { stack.function("cuMemFree_v2") }.unwrap_or(self.calls.free);
        }
    }

    pub fn allocate(&self, length: usize) -> Step<DeviceBuffer> {
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        succeeded(unsafe { (self.calls.allocate)(&mut address, length) })
            .map(|()| DeviceBuffer { address, length })
    }

    pub fn allocate_managed(&self, length: usize) -> Step<DeviceBuffer> {
        const ATTACH_GLOBAL: c_uint = 1;
        let mut address = 0;
        // SAFETY: it stores one device pointer.
        succeeded(unsafe { (self.calls.allocate_managed)(&mut address, length, ATTACH_GLOBAL) })?;
        Ok(DeviceBuffer { address, length })
    }

    pub fn free(&self, buffer: DeviceBuffer) -> Step {
        // SAFETY: the buffer is live, and is consumed.
        succeeded(unsafe { (self.calls.free)(buffer.address) })
    }

    /// Gets the buffer's IPC handle, and gives it to nobody.
    pub fn export(&self, buffer: &DeviceBuffer) -> Step {
        // SAFETY: it stores one handle, and the buffer is live.
        succeeded(unsafe { (self.calls.export)(&mut IpcHandle::default(), buffer.address) })
    }

    /// Sets every byte, and waits until the device has them.
    pub fn fill(&self, buffer: &DeviceBuffer, byte: impl Fn(usize) -> u8) -> Step {
        self.write(buffer, &Vec::from_iter((0..buffer.length).map(byte)))?;
        self.synchronize()
    }

    /// Copies `bytes` to the start of `buffer`, ahead of any later work on the default stream.
    pub fn write(&self, buffer: &DeviceBuffer, bytes: &[u8]) -> Step {
        let ((name, copy), length) = (self.calls.to_device, bytes.len().min(buffer.length));
        // SAFETY: both sides hold `length` bytes.
        self.job.check(name, unsafe { copy(buffer.address, bytes.as_ptr(), length) })
    }

    pub fn read(&self, buffer: &DeviceBuffer) -> Step<Vec<u8>> {
        let mut bytes = vec![0; buffer.length];
        self.read_into(buffer, &mut bytes).map(|()| bytes)
    }

    pub fn read_into(&self, buffer: &DeviceBuffer, bytes: &mut [u8]) -> Step {
        let ((name, copy), length) = (self.calls.to_host, bytes.len().min(buffer.length));
        // SAFETY: both sides hold `length` bytes.
        self.job.check(name, unsafe { copy(bytes.as_mut_ptr(), buffer.address, length) })
    }

    /// Its major and minor number. A gfx942 has 9 and 4.
    pub fn compute_capability(&self) -> Step<[c_int; 2]> {
        let ((name, get), mut numbers) = (self.calls.attribute, [0; 2]);
        for (number, attribute) in numbers.iter_mut().zip(self.calls.capability) {
            // SAFETY: it stores one `int`.
            self.job.check(name, unsafe { get(number, attribute, self.calls.device) })?;
        }
        Ok(numbers)
    }

    /// Whether the default stream still has work.
    pub fn is_busy(&self) -> Step<bool> {
        const NOT_READY: c_int = 600;
        let (name, query) = self.calls.query_stream;
        // SAFETY: null is the default stream.
        match unsafe { query(std::ptr::null_mut()) } {
            NOT_READY => Ok(true),
            status => self.job.check(name, status).map(|()| false),
        }
    }

    /// Blocks until the device has no more work.
    pub fn synchronize(&self) -> Step {
        // SAFETY: it takes no arguments.
        self.job.check(self.calls.synchronize.0, unsafe { (self.calls.synchronize.1)() })
    }
}
