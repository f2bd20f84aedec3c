//! An AMD GPU, through HIP.

use std::ffi::{c_int, c_uint, c_void};

use rankle_protocol::workload::HIP_LIBRARY;

use super::{Calls, IpcHandle, usable};
use crate::{Job, Library, Step, Stop};

/// The names of the HIP library, newest first. The last is a link that only a development package has.
const NAMES: [&str; 4] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", HIP_LIBRARY];

crate::functions! {
    struct Runtime {
        fn hipGetDeviceCount(*mut c_int) -> c_int;
        fn hipSetDevice(c_int) -> c_int;
        fn hipDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
        fn hipDeviceSynchronize() -> c_int;
        fn hipStreamQuery(*mut c_void) -> c_int;
        fn hipMalloc(*mut u64, usize) -> c_int;
        fn hipMallocManaged(*mut u64, usize, c_uint) -> c_int;
        fn hipFree(u64) -> c_int;
        fn hipIpcGetMemHandle(*mut IpcHandle, u64) -> c_int;
        fn hipMemcpyHtoD(u64, *const u8, usize) -> c_int;
        fn hipMemcpyDtoH(*mut u8, u64, usize) -> c_int;
    }
}

/// Makes the device current.
pub fn open(library: &Library, number: u32) -> Step<Calls> {
    let (hip, mut count) = (Runtime::load(library)?, 0);
    // SAFETY: the one pointer is to an `int`.
    let device = unsafe {
        usable("ROCm", "hipGetDeviceCount", (hip.hipGetDeviceCount)(&mut count))?;
        let device = (number % count.max(1).cast_unsigned()).cast_signed();
        usable("ROCm", "hipSetDevice", (hip.hipSetDevice)(device))?;
        device
    };
    Ok(Calls {
        allocate: hip.hipMalloc,
        allocate_managed: hip.hipMallocManaged,
        free: hip.hipFree,
        export: hip.hipIpcGetMemHandle,
        to_device: ("hipMemcpyHtoD", hip.hipMemcpyHtoD),
        to_host: ("hipMemcpyDtoH", hip.hipMemcpyDtoH),
        synchronize: ("hipDeviceSynchronize", hip.hipDeviceSynchronize),
        query_stream: ("hipStreamQuery", hip.hipStreamQuery),
        attribute: ("hipDeviceGetAttribute", hip.hipDeviceGetAttribute),
        capability: [23, 61],
        device,
    })
}

/// A HIP knows only its own allocations, so one that the stack has brought in comes first.
pub fn library(job: &Job) -> Step<Library> {
    if let Some(library) = NAMES.into_iter().find_map(Library::already_loaded) {
        return Ok(library);
    }
    // The plan names the toolchain's own HIP, unless the stand-in takes its place.
    if job.plan.libraries.contains_key(HIP_LIBRARY) {
        return Library::open(job, HIP_LIBRARY);
    }
    let mut reasons = Vec::new();
    for name in NAMES {
        match Library::open(job, name) {
            Err(Stop::Unable(reason)) => reasons.push(reason),
            opened => return opened,
        }
    }
    Err(Stop::Unable(reasons.join("; ")))
}
