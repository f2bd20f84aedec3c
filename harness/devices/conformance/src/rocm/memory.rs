//! HIP's memory, in one process.

use super::calls::{GPU, HIP, INVALID_VALUE, LARGE, allocate, free_bytes, read, write};
use crate::{MIB, get, ok, pattern, status};

const INFERRED: i32 = 4;

pub fn copies_keep_every_byte() {
    let (data, first, second) = (pattern(MIB), allocate(2 * MIB), allocate(2 * MIB));
    write(first + 3, &data);
    ok!(HIP.hipMemcpy(second + 7, first + 3, MIB, INFERRED));
    assert!(read(second + 7, MIB) == data);

    ok!(HIP.hipMemcpy2D(second, 2usize, first + 3, 10usize, 2usize, 3usize, INFERRED));
    assert_eq!(read(second, 6), [1, 2, 11, 12, 21, 22]);
}

pub fn a_fill_of_any_alignment_stays_in_its_range() {
    let buffer = allocate(32);
    for (offset, bytes) in (0..5).flat_map(|offset| (0..13usize).map(move |bytes| (offset, bytes))) {
        let mut expected = pattern(32);
        write(buffer, &expected);
        ok!(HIP.hipMemset(buffer + offset, 0xEE_i32, bytes));
        expected[offset..][..bytes].fill(0xEE);
        assert_eq!(read(buffer, 32), expected, "{bytes} bytes at {offset}");
    }
    ok!(HIP.hipMemsetD16(buffer + 2, 0x0102_u32, 4usize));
    assert_eq!(read(buffer + 2, 8), 0x0102_u16.to_ne_bytes().repeat(4));
    assert_eq!(status!(HIP.hipMemset(buffer, 0i32, LARGE)), INVALID_VALUE);
}

pub fn allocations_count_until_they_are_freed() {
    let before = free_bytes();
    let buffer = allocate(LARGE);
    assert_eq!(GPU.taken_since(before), 1);
    ok!(HIP.hipFree(buffer));
    assert_eq!(GPU.taken_since(before), 0);
    assert_eq!(status!(HIP.hipFree(buffer)), INVALID_VALUE);
}

pub fn a_failure_is_the_last_error_until_that_is_read() {
    const OUT_OF_MEMORY: i32 = 2;

    assert_eq!(status!(HIP.hipMalloc(&mut 0usize, 1usize << 44)), OUT_OF_MEMORY);
    assert_eq!([(); 2].map(|()| status!(HIP.hipGetLastError())), [OUT_OF_MEMORY, 0]);
}

pub fn buffer_ids_never_come_back() {
    const BUFFER_ID: u32 = 7;

    let [first, second] = [(); 2].map(|()| {
        let buffer = allocate(2 * MIB);
        let [id, past] = get!([u32; 2]: HIP.hipPointerGetAttribute(BUFFER_ID, buffer + MIB));
        assert_eq!(past, 0);
        ok!(HIP.hipFree(buffer));
        id
    });
    assert_ne!(first, second);
}

pub fn an_event_follows_the_work_of_its_stream() {
    let (stream, event) = (get!(usize: HIP.hipStreamCreate()), get!(usize: HIP.hipEventCreate()));
    let (data, buffer) = (pattern(MIB), allocate(MIB));
    ok!(HIP.hipMemcpyAsync(buffer, data.as_ptr(), MIB, INFERRED, stream));
    ok!(HIP.hipEventRecord(event, stream));
    ok!(HIP.hipEventSynchronize(event));
    ok!(HIP.hipEventQuery(event));
    assert!(read(buffer, MIB) == data);
    ok!(HIP.hipStreamDestroy(stream));
}

pub fn a_pool_counts_what_is_allocated_from_it() {
    const RELEASE_THRESHOLD: u32 = 4;
    const USED_NOW: u32 = 7;

    // `hipMemPoolProps`, for pinned memory on device 0.
    let mut properties = [0u32; 22];
    properties[..4].copy_from_slice(&[1, 0, 1, 0]);
    let (pool, stream) = (get!(usize: HIP.hipMemPoolCreate(&properties)), get!(usize: HIP.hipStreamCreate()));
    let attribute = |attribute: u32| {
        let mut value = 0usize;
        ok!(HIP.hipMemPoolGetAttribute(pool, attribute, &raw mut value));
        value
    };
    ok!(HIP.hipMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &MIB));
    let buffer = get!(usize: HIP.hipMallocFromPoolAsync(LARGE, pool, stream));
    ok!(HIP.hipStreamSynchronize(stream));
    assert_eq!([attribute(RELEASE_THRESHOLD), attribute(USED_NOW)], [MIB, LARGE]);
    ok!(HIP.hipFreeAsync(buffer, stream));
    ok!(HIP.hipStreamSynchronize(stream));
    assert_eq!(attribute(USED_NOW), 0);
    ok!(HIP.hipMemPoolDestroy(pool));
}
