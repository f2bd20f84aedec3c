//! The memory of one process.

use super::calls::{
    CUDA, GPU, INVALID_VALUE, LARGE, OUT_OF_MEMORY, allocate, free_bytes, read, start, write,
};
use crate::api::is_readable;
use crate::{MIB, get, ok, pattern, status};

const CONTEXT: i32 = 1;
const MEMORY_TYPE: i32 = 2;
const BUFFER_ID: i32 = 7;
const IS_MANAGED: i32 = 8;

pub fn copies_and_fills_keep_every_byte() {
    start();
    let mut data = pattern(3 * MIB + 1);
    let (first, second) = (allocate(data.len()), allocate(data.len() + 3));
    write(first, &data);
    ok!(CUDA.cuMemsetD32_v2(first + 8, 0x0403_0201u32, 2usize));
    ok!(CUDA.cuMemsetD8_v2(first + 101, 0u8, MIB));
    ok!(CUDA.cuMemcpyDtoD_v2(second + 3, first, data.len()));
    data[8..16].copy_from_slice(&[1, 2, 3, 4, 1, 2, 3, 4]);
    data[101..][..MIB].fill(0);
    assert!(read(second + 3, data.len()) == data);
}

pub fn allocations_count_until_they_are_freed() {
    start();
    let before = free_bytes();
    let buffers = [allocate(LARGE), allocate(LARGE)];
    for (buffer, live) in buffers.into_iter().zip([2, 1]) {
        assert_eq!(GPU.taken_since(before), live);
        ok!(CUDA.cuMemFree_v2(buffer));
    }
    assert_eq!(GPU.taken_since(before), 0);
}

pub fn impossible_allocations_and_frees_fail() {
    start();
    let total = get!(usize: CUDA.cuDeviceTotalMem_v2(0i32));
    assert_eq!(status!(CUDA.cuMemAlloc_v2(&mut 0usize, total + LARGE)), OUT_OF_MEMORY);
    assert_eq!(status!(CUDA.cuMemAlloc_v2(&mut 0usize, 0usize)), INVALID_VALUE);
    let buffer = allocate(4 * MIB);
    assert_eq!(status!(CUDA.cuMemFree_v2(buffer + MIB)), INVALID_VALUE);
    ok!(CUDA.cuMemFree_v2(buffer));
    assert_eq!(status!(CUDA.cuMemFree_v2(buffer)), INVALID_VALUE);
}

/// The context, the memory type and whether it is managed: what UCX asks of every pointer.
fn attributes(address: usize) -> (usize, i32, i32) {
    let mut values = (0usize, 0i32, 0i32);
    let places = [(&raw mut values.0).cast::<u8>(), (&raw mut values.1).cast(), (&raw mut values.2).cast()];
    let wanted = [CONTEXT, MEMORY_TYPE, IS_MANAGED];
    ok!(CUDA.cuPointerGetAttributes(3u32, wanted.as_ptr(), places.as_ptr(), address));
    values
}

pub fn attributes_tell_memory_apart() {
    const HOST: i32 = 1;
    const DEVICE: i32 = 2;

    let context = start();
    let (buffer, plain) = (allocate(4 * MIB), pattern(64));
    assert_eq!(attributes(buffer + 5), (context, DEVICE, 0));
    assert_eq!(attributes(get!(usize: CUDA.cuMemAllocHost_v2(MIB))), (context, HOST, 0));
    assert_eq!(attributes(get!(usize: CUDA.cuMemAllocManaged(MIB, 1u32))).2, 1);
    assert_eq!(attributes(plain.as_ptr() as usize), (0, 0, 0));
    assert_eq!(status!(CUDA.cuPointerGetAttribute(&mut 0i32, MEMORY_TYPE, plain.as_ptr())), INVALID_VALUE);

    let mut bytes = 0usize;
    let base = get!(usize: CUDA.cuMemGetAddressRange_v2(&raw mut bytes, buffer + MIB));
    assert_eq!((base, bytes), (buffer, 4 * MIB));
}

pub fn buffer_ids_never_come_back() {
    start();
    let mut ids = std::collections::BTreeSet::new();
    for _ in 0..8 {
        let buffer = allocate(2 * MIB);
        assert!(ids.insert(get!(u64: CUDA.cuPointerGetAttribute(BUFFER_ID, buffer))));
        ok!(CUDA.cuMemFree_v2(buffer));
    }
}

pub fn the_cpu_cannot_read_device_memory() {
    start();
    assert!(is_readable(get!(usize: CUDA.cuMemAllocHost_v2(MIB))));
    assert!(!is_readable(allocate(2 * MIB)));
}
