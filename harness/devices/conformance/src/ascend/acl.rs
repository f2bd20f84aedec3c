//! Devices and memory through ACL.

use super::calls::{
    ACL, ALLOCATION_FAILED, HOST_TO_DEVICE, LARGE, allocate, in_use, read, start, taken_since, try_write,
};
use crate::{MIB, get, ok, pattern, status};

pub fn calls_need_a_device() {
    const REPEAT_INITIALIZE: i32 = 100002;
    const INVALID_DEVICE: i32 = 107001;
    const CONTEXT_NULL: i32 = 107002;

    ok!(ACL.aclInit(0usize));
    assert_eq!(status!(ACL.aclInit(0usize)), REPEAT_INITIALIZE);
    assert_eq!(status!(ACL.aclrtGetDevice(&mut 0i32)), CONTEXT_NULL);
    assert_eq!(status!(ACL.aclrtSetDevice(get!(u32: ACL.aclrtGetDeviceCount()))), INVALID_DEVICE);
    ok!(ACL.aclrtSetDevice(0i32));
    let context = get!(usize: ACL.aclrtGetCurrentContext());
    let other_thread = std::thread::spawn(move || {
        assert_eq!(status!(ACL.aclrtGetDevice(&mut 0i32)), CONTEXT_NULL);
        ok!(ACL.aclrtSetCurrentContext(context));
        get!(i32: ACL.aclrtGetDevice())
    });
    assert_eq!(other_thread.join().unwrap(), 0);
}

pub fn copies_and_fills_keep_every_byte() {
    const DEVICE_TO_DEVICE: i32 = 3;

    start();
    let mut data = pattern(3 * MIB + 1);
    let (first, second, stream) =
        (allocate(data.len()), allocate(data.len()), get!(usize: ACL.aclrtCreateStream()));
    assert_eq!(try_write(first, &data), 0);
    ok!(ACL.aclrtMemset(first + 128, MIB, 9i32, MIB));
    ok!(ACL.aclrtMemcpyAsync(second, data.len(), first, data.len(), DEVICE_TO_DEVICE, stream));
    ok!(ACL.aclrtSynchronizeStream(stream));
    ok!(ACL.aclrtDestroyStream(stream));
    data[128..][..MIB].fill(9);
    assert!(read(second, data.len()) == data);
}

pub fn allocations_count_until_they_are_freed() {
    start();
    let before = in_use();
    let buffer = allocate(2 * LARGE);
    assert_eq!(taken_since(before), 2);
    ok!(ACL.aclrtFree(buffer));
    assert_eq!(taken_since(before), 0);
}

pub fn impossible_allocations_and_copies_fail() {
    start();
    assert_eq!(status!(ACL.aclrtMalloc(&mut 0usize, 1usize << 40, 0i32)), ALLOCATION_FAILED);
    assert_ne!(status!(ACL.aclrtMalloc(&mut 0usize, 0usize, 0i32)), 0);
    let (buffer, data) = (allocate(LARGE), pattern(64));
    assert_ne!(status!(ACL.aclrtMemcpy(buffer, 63usize, data.as_ptr(), 64usize, HOST_TO_DEVICE)), 0);
    ok!(ACL.aclrtFree(buffer));
    assert_ne!(try_write(buffer, &data), 0);
    assert_ne!(status!(ACL.aclrtFree(buffer)), 0);
}

pub fn the_last_reset_frees_the_devices_memory() {
    start();
    ok!(ACL.aclrtSetDevice(0i32));
    let before = in_use();
    allocate(LARGE);
    ok!(ACL.aclrtResetDevice(0i32));
    ok!(ACL.aclrtSetDevice(0i32));
    assert_eq!(taken_since(before), 1);
    ok!(ACL.aclrtResetDevice(0i32));
    ok!(ACL.aclrtResetDevice(0i32));
    ok!(ACL.aclrtSetDevice(0i32));
    assert_eq!(taken_since(before), 0);
}
