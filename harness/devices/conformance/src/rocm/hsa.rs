//! What UCX's transports ask of HSA.

use super::calls::{HSA, STREAMS, allocate, read, write};
use crate::{MIB, ok, pattern, status};

const INFO_BREAK: i32 = 1;

/// `hsa_amd_pointer_info_t`.
#[derive(Default)]
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    start: usize,
    host_start: usize,
    bytes: usize,
    user_data: usize,
    owner: u64,
    flags: u32,
}

fn pointer_info(address: usize, size: usize) -> PointerInfo {
    let mut info = PointerInfo { size: size as u32, ..PointerInfo::default() };
    ok!(HSA.hsa_amd_pointer_info(address, &raw mut info, 0usize, 0usize, 0usize));
    info
}

pub fn calls_need_a_start() {
    const NOT_INITIALIZED: i32 = 0x100B;

    let create = || status!(HSA.hsa_signal_create(0i64, 0u32, 0usize, &mut 0u64));
    assert_eq!(create(), NOT_INITIALIZED);
    ok!(HSA.hsa_init());
    ok!(HSA.hsa_init());
    ok!(HSA.hsa_shut_down());
    assert_eq!(create(), 0);
    ok!(HSA.hsa_shut_down());
    assert_eq!(create(), NOT_INITIALIZED);
}

pub fn a_callback_ends_an_iteration() {
    extern "C" fn visit(_agent: u64, visits: &mut u32) -> i32 {
        *visits += 1;
        INFO_BREAK
    }
    ok!(HSA.hsa_init());
    let mut visits = 0u32;
    assert_eq!(status!(HSA.hsa_iterate_agents(visit as *const (), &raw mut visits)), INFO_BREAK);
    assert_eq!(visits, 1);
}

pub fn pointer_info_knows_hips_memory() {
    const UNKNOWN: u32 = 0;
    const ALLOCATED: u32 = 1;
    const DEVICE: u32 = 17;
    const GPU: u32 = 1;

    let buffer = allocate(4 * MIB);
    let info = pointer_info(buffer + MIB, size_of::<PointerInfo>());
    assert_eq!((info.size, info.kind, info.start, info.bytes), (56, ALLOCATED, buffer, 4 * MIB));
    let mut device = 0u32;
    ok!(HSA.hsa_agent_get_info(info.owner, DEVICE, &raw mut device));
    assert_eq!(device, GPU);
    assert_eq!(pointer_info(&raw const device as usize, size_of::<PointerInfo>()).kind, UNKNOWN);
}

pub fn pointer_info_writes_no_more_than_the_caller_has() {
    let info = pointer_info(allocate(4 * MIB), std::mem::offset_of!(PointerInfo, owner));
    assert_eq!((info.size, info.bytes, info.owner, info.flags), (40, 4 * MIB, 0, 0));
}

pub fn a_copy_counts_its_signal_down() {
    const LESS: u32 = 2;

    let (data, from, to) = (pattern(MIB), allocate(2 * MIB), allocate(2 * MIB));
    write(from, &data);
    let (gpu, mut signal) = (pointer_info(from, size_of::<PointerInfo>()).owner, 0u64);
    ok!(HSA.hsa_signal_create(1i64, 0u32, 0usize, &raw mut signal));
    ok!(HSA.hsa_amd_memory_async_copy(to, gpu, from, gpu, MIB, 0u32, 0usize, signal));
    // The result is the signal's value.
    assert_eq!(status!(HSA.hsa_signal_wait_scacquire(signal, LESS, 1i64, u64::MAX, 0u32)), 0);
    assert!(read(to, MIB) == data);
    ok!(HSA.hsa_signal_destroy(signal));
}

pub fn a_copy_waits_for_the_signals_that_it_depends_on() {
    const LESS: u32 = 2;

    let first = (STREAMS.allocate_pinned)(MIB);
    let [second, third] = [(); 2].map(|()| allocate(MIB));
    let gpu = pointer_info(second, size_of::<PointerInfo>()).owner;
    let [mut written, mut halfway, mut done] = [0u64; 3];
    for signal in [&mut written, &mut halfway, &mut done] {
        ok!(HSA.hsa_signal_create(1i64, 0u32, 0usize, signal));
    }
    ok!(HSA.hsa_amd_memory_async_copy(second, gpu, first, gpu, MIB, 1u32, &written, halfway));
    ok!(HSA.hsa_amd_memory_async_copy(third, gpu, second, gpu, MIB, 1u32, &halfway, done));
    assert_eq!(status!(HSA.hsa_signal_load_scacquire(done)), 1);
    // The CPU writes, since ROCr would queue a copy or a fill behind the two that wait.
    // SAFETY: that is the pinned buffer, which nothing reads yet.
    unsafe { (first as *mut u8).write_bytes(7, MIB) };
    status!(HSA.hsa_signal_store_screlease(written, 0i64));
    assert_eq!(status!(HSA.hsa_signal_wait_scacquire(done, LESS, 1i64, u64::MAX, 0u32)), 0);
    assert!(read(third, MIB) == [7; MIB]);
}
