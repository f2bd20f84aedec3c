//! The calls that the checks of Ascend share.

use std::ffi::{CStr, c_char};

use crate::api::Api;
use crate::streams::{BYTES, Streams};
use crate::{MIB, get, measure, ok, status};

pub static ACL: Api = Api::new("libascendcl.so");
pub static HAL: Api = Api::new("libascend_hal.so");

pub const HOST_TO_DEVICE: i32 = 1;
pub const DEVICE_TO_HOST: i32 = 2;
pub const ALLOCATION_FAILED: i32 = 207001;

/// Large enough to stand out from whatever else a real driver allocates meanwhile.
pub const LARGE: usize = 256 * MIB;

pub fn start() {
    ok!(ACL.aclInit(0usize));
    ok!(ACL.aclrtSetDevice(0i32));
}

pub fn allocate(bytes: usize) -> usize {
    get!(usize: ACL.aclrtMalloc(bytes, 0i32))
}

pub fn try_write(address: usize, data: &[u8]) -> i32 {
    status!(ACL.aclrtMemcpy(address, data.len(), data.as_ptr(), data.len(), HOST_TO_DEVICE))
}

pub fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(ACL.aclrtMemcpy(data.as_mut_ptr(), bytes, address, bytes, DEVICE_TO_HOST));
    data
}

pub fn chip_name() -> String {
    // SAFETY: the call takes nothing, and returns null or a C string that lives as long as the library.
    unsafe {
        let call: extern "C" fn() -> *const c_char = std::mem::transmute(ACL.address("aclrtGetSocName"));
        let name = call();
        assert!(!name.is_null(), "aclrtGetSocName returned NULL");
        measure::text(CStr::from_ptr(name).to_bytes())
    }
}

pub fn free_and_total() -> (usize, usize) {
    const HBM: i32 = 1;

    let (mut free, mut total) = (0usize, 0usize);
    ok!(ACL.aclrtGetMemInfo(HBM, &raw mut free, &raw mut total));
    (free, total)
}

/// The bytes in use on the device, in units of [`LARGE`].
pub fn in_use() -> f64 {
    let (free, total) = free_and_total();
    (total - free) as f64 / LARGE as f64
}

pub fn taken_since(in_use_before: f64) -> i32 {
    (in_use() - in_use_before).round() as i32
}

pub const STREAMS: Streams = Streams {
    start,
    allocate,
    allocate_pinned: |bytes| get!(usize: ACL.aclrtMallocHost(bytes)),
    read,
    create: || get!(usize: ACL.aclrtCreateStream()),
    fill: |buffer, value, stream| ok!(ACL.aclrtMemsetAsync(buffer, BYTES, i32::from(value), BYTES, stream)),
    copy_to_host: |to, from, stream| {
        ok!(ACL.aclrtMemcpyAsync(to, BYTES, from, BYTES, DEVICE_TO_HOST, stream))
    },
    launch_on_host: |stream, function, data| ok!(ACL.aclrtLaunchHostFunc(stream, function, data)),
    is_done: |stream| {
        const COMPLETE: i32 = 0;
        let mut state = -1i32;
        ok!(ACL.aclrtStreamQuery(stream, &raw mut state));
        state == COMPLETE
    },
    synchronize: |stream| ok!(ACL.aclrtSynchronizeStream(stream)),
    record: |stream| {
        let event = get!(usize: ACL.aclrtCreateEvent());
        ok!(ACL.aclrtRecordEvent(event, stream));
        event
    },
    has_happened: |event| {
        const COMPLETE: i32 = 1;
        let mut state = -1i32;
        ok!(ACL.aclrtQueryEventStatus(event, &raw mut state));
        state == COMPLETE
    },
    wait_for_event: |stream, event| ok!(ACL.aclrtStreamWaitEvent(stream, event)),
};
