//! Device memory and the default stream, which CUDA's driver and HIP offer in the same shape.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rankle_protocol::workload::{Ccl, HIP_LIBRARY};
use rankle_workload::{Gpu, Job, Library, Step, select_hip_device};

/// An address on the device, which the host must not follow.
pub type Address = *mut i32;

/// The status of a stream that still has work, in both.
const NOT_READY: c_int = 600;

pub struct Runtime<'job> {
    job: &'job Job,
    allocate: Named<unsafe extern "C" fn(*mut Address, usize) -> c_int>,
    free: Named<unsafe extern "C" fn(Address) -> c_int>,
    to_device: Named<unsafe extern "C" fn(Address, *const i32, usize) -> c_int>,
    to_host: Named<unsafe extern "C" fn(*mut i32, Address, usize) -> c_int>,
    query: Named<unsafe extern "C" fn(*mut c_void) -> c_int>,
}

type Named<F> = (&'static str, F);

impl<'job> Runtime<'job> {
    /// Makes the device with this number current, counted round the devices that there are.
    pub fn open(job: &'job Job, ccl: Ccl, number: u32) -> Step<Self> {
        let (library, [allocate, free, to_device, to_host, query]) = if ccl == Ccl::Rccl {
            let hip = Library::open(job, HIP_LIBRARY)?;
            select_hip_device(&hip, number)?;
            (hip, ["hipMalloc", "hipFree", "hipMemcpyHtoD", "hipMemcpyDtoH", "hipStreamQuery"])
        } else {
            Gpu::open(job, number)?;
            let names =
                ["cuMemAlloc_v2", "cuMemFree_v2", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuStreamQuery"];
            (Library::open(job, "libcuda.so.1")?, names)
        };
        // SAFETY: the signatures are those of both vendors' headers.
        unsafe {
            Ok(Self {
                job,
                allocate: (allocate, library.function(allocate)?),
                free: (free, library.function(free)?),
                to_device: (to_device, library.function(to_device)?),
                to_host: (to_host, library.function(to_host)?),
                query: (query, library.function(query)?),
            })
        }
    }

    /// Lends `work` a copy of `ints` on the device, and then copies that back.
    pub fn with_copy(&self, ints: &mut [i32], work: impl FnOnce(Address) -> Step) -> Step {
        let (mut address, bytes) = (null_mut(), size_of_val(ints));
        // SAFETY: both sides hold `bytes`, and the buffer is not used after it is freed.
        unsafe {
            self.check(self.allocate.0, self.allocate.1(&mut address, bytes))?;
            self.check(self.to_device.0, self.to_device.1(address, ints.as_ptr(), bytes))?;
            work(address)?;
            self.check(self.to_host.0, self.to_host.1(ints.as_mut_ptr(), address, bytes))?;
            self.check(self.free.0, self.free.1(address))
        }
    }

    /// Whether the default stream still has work.
    pub fn is_busy(&self) -> Step<bool> {
        // SAFETY: null is the default stream.
        match unsafe { self.query.1(null_mut()) } {
            NOT_READY => Ok(true),
            status => self.check(self.query.0, status).map(|()| false),
        }
    }

    fn check(&self, call: &str, status: c_int) -> Step {
        if status == 0 { Ok(()) } else { Err(self.job.error(call.trim_end_matches("_v2"), status.into())) }
    }
}
