//! A rank's NPU.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use rankle_protocol::workload::{ACL_LIBRARY, NPUS_VARIABLE};

use crate::{Job, Library, Step, Stop, succeeded};

crate::functions! {
    struct Acl {
        fn aclInit(*const c_char) -> i32;
        fn aclFinalize() -> i32;
        fn aclrtGetDeviceCount(*mut u32) -> i32;
        fn aclrtSetDevice(i32) -> i32;
        fn aclrtResetDevice(i32) -> i32;
        fn aclrtGetSocName() -> *const c_char;
        fn aclrtMalloc(*mut Address, usize, i32) -> i32;
        fn aclrtFree(Address) -> i32;
        fn aclrtMemcpy(Address, usize, Address, usize, i32) -> i32;
        fn aclrtCreateStream(*mut Stream) -> i32;
        fn aclrtDestroyStream(Stream) -> i32;
        fn aclrtSynchronizeStream(Stream) -> i32;
        fn aclrtSynchronizeDevice() -> i32;
    }
}

/// A pointer that only the device can follow.
pub type Address = usize;
/// The driver's handle of a stream.
pub type Stream = usize;

const HUGE_PAGES_FIRST: i32 = 0;
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;

pub struct Npu<'job> {
    job: &'job Job,
    acl: Acl,
    pub device: i32,
}

impl<'job> Npu<'job> {
    /// Does `work` on the visible NPU number `place`, and closes it, which makes the driver log its statistics.
    pub fn with(job: &'job Job, place: u32, work: impl FnOnce(&Self) -> Step) -> Step {
        let npu = Self::open(job, place)?;
        // After a failure the stack's threads still use the device, so it stays open.
        work(&npu)?;
        // SAFETY: neither takes a pointer.
        unsafe {
            job.check("aclrtResetDevice", (npu.acl.aclrtResetDevice)(npu.device))?;
            job.check("aclFinalize", (npu.acl.aclFinalize)())
        }
    }

    fn open(job: &'job Job, place: u32) -> Step<Self> {
        let acl = Acl::load(&Library::open(job, ACL_LIBRARY)?)?;
        let ready = |call: &str, status: i32| match status {
            0 => Ok(()),
            _ => Err(Stop::Unable(format!("{call} returned {status} before the stack was started"))),
        };
        let (place, mut count) = (chosen(place)?, 0);
        // SAFETY: `aclInit` takes null for no configuration, and the name is null or a static C string.
        unsafe {
            ready("aclInit", (acl.aclInit)(null()))?;
            ready("aclrtGetDeviceCount", (acl.aclrtGetDeviceCount)(&raw mut count))?;
            if place >= count {
                return Err(Stop::Unable(format!("it needs NPU {place}, and only {count} are visible")));
            }
            ready("aclrtSetDevice", (acl.aclrtSetDevice)(place as i32))?;
            if let Some(name) = (acl.aclrtGetSocName)().as_ref() {
                job.note("soc", CStr::from_ptr(name).to_string_lossy());
            }
        }
        Ok(Self { job, acl, device: place as i32 })
    }

    /// Does `work` on a new buffer.
    pub fn with_buffer(&self, bytes: usize, work: impl FnOnce(Address) -> Step) -> Step {
        let mut buffer = 0;
        // SAFETY: it stores one pointer.
        succeeded(unsafe { (self.acl.aclrtMalloc)(&raw mut buffer, bytes, HUGE_PAGES_FIRST) })?;
        work(buffer)?;
        // SAFETY: the buffer is the driver's.
        self.job.check("aclrtFree", unsafe { (self.acl.aclrtFree)(buffer) })
    }

    /// Does `work` on a new stream.
    pub fn with_stream(&self, work: impl FnOnce(Stream) -> Step) -> Step {
        let mut stream = 0;
        // SAFETY: it stores one pointer.
        self.job.check("aclrtCreateStream", unsafe { (self.acl.aclrtCreateStream)(&raw mut stream) })?;
        work(stream)?;
        // SAFETY: the stream is the driver's.
        self.job.check("aclrtDestroyStream", unsafe { (self.acl.aclrtDestroyStream)(stream) })
    }

    pub fn synchronize(&self, stream: Stream) -> Step {
        // SAFETY: the driver checks the handle.
        succeeded(unsafe { (self.acl.aclrtSynchronizeStream)(stream) })
    }

    /// Waits for every stream, a library's own too. Neither a copy nor freeing a buffer does.
    pub fn synchronize_all(&self) -> Step {
        // SAFETY: it takes no arguments.
        succeeded(unsafe { (self.acl.aclrtSynchronizeDevice)() })
    }

    pub fn write<T: Copy>(&self, to: Address, data: &[T]) -> Step {
        let (from, bytes) = (data.as_ptr() as Address, size_of_val(data));
        // SAFETY: it reads `bytes` of ours, and the driver checks the device's side.
        self.job
            .check("aclrtMemcpy", unsafe { (self.acl.aclrtMemcpy)(to, bytes, from, bytes, HOST_TO_DEVICE) })
    }

    /// `T` is an integer, for which any bytes will do.
    pub fn read<T: Copy + From<u8>>(&self, from: Address, count: usize) -> Step<Vec<T>> {
        let mut data = vec![T::from(0); count];
        let (bytes, to) = (size_of_val(&data[..]), data.as_mut_ptr() as Address);
        // SAFETY: it writes `bytes` of ours, and the driver checks the device's side.
        self.job.check("aclrtMemcpy", unsafe {
            (self.acl.aclrtMemcpy)(to, bytes, from, bytes, DEVICE_TO_HOST)
        })?;
        Ok(data)
    }
}

/// The NPU that a fault has chosen in place of the usual one.
fn chosen(place: u32) -> Step<u32> {
    let Ok(list) = std::env::var(NPUS_VARIABLE) else { return Ok(place) };
    let number = list.split(',').nth(place as usize).and_then(|number| number.parse().ok());
    number
        .ok_or_else(|| Stop::Unable(format!("{NPUS_VARIABLE} is {list:?}, with no number in place {place}")))
}

/// CANN's codes, such as EI0005, are only in this text. It belongs to the thread whose call failed.
pub fn print_recent_error(job: &Job, stack: &Library) {
    type Recent = unsafe extern "C" fn() -> *const c_char;
    const NAME: &str = "aclGetRecentErrMsg";
    // SAFETY: the function has this type, and returns null or a C string that lasts until its next call.
    unsafe {
        // A lookup in the stack finds the ACL that it is linked to, if it is linked to one.
        let recent =
            stack.function::<Recent>(NAME).or_else(|_| Library::open(job, ACL_LIBRARY)?.function(NAME));
        if let Some(text) = recent.ok().and_then(|recent| recent().as_ref()) {
            eprintln!("{}", CStr::from_ptr(text).to_string_lossy());
        }
    }
}
