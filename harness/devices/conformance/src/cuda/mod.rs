//! The CUDA driver and NVML.

mod context;
pub mod ipc;
mod memory;
mod nvml;

use crate::api::Api;
use crate::measure::{self, Memory};
use crate::{Vendor, checks, get, ok};

pub const VENDOR: Vendor = Vendor {
    name: "cuda",
    checks: checks![
        context::calls_need_a_start_and_a_context,
        context::destroying_a_context_frees_its_memory,
        context::an_event_follows_the_work_of_its_stream,
        context::lookup_finds_a_call_by_its_plain_name,
        memory::copies_and_fills_keep_every_byte,
        memory::allocations_count_until_they_are_freed,
        memory::impossible_allocations_and_frees_fail,
        memory::attributes_tell_memory_apart,
        memory::buffer_ids_never_come_back,
        memory::the_cpu_cannot_read_device_memory,
        ipc::a_peer_reads_and_writes_a_buffer,
        ipc::freed_memory_lives_until_the_peer_closes_it,
        ipc::freed_memory_lives_until_the_peer_dies,
        nvml::nvml_sees_the_same_device,
    ],
    peers: checks![ipc::importer],
    memory: Memory {
        start: || _ = start(),
        device_name: || measure::text(&get!([u8; 32]: CUDA.cuDeviceGetName(32i32, 0i32))),
        allocate,
        free: |buffer| ok!(CUDA.cuMemFree_v2(buffer)),
        free_bytes,
        share: Some(ipc::shared_buffer),
    },
};

pub static CUDA: Api = Api::new("libcuda.so.1");

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;

/// Large enough to stand out from whatever else a real driver allocates meanwhile.
pub const LARGE: usize = measure::SHARED;

/// Makes the first device's primary context current.
pub fn start() -> usize {
    ok!(CUDA.cuInit(0u32));
    let context = get!(usize: CUDA.cuDevicePrimaryCtxRetain(0i32));
    ok!(CUDA.cuCtxSetCurrent(context));
    context
}

pub fn allocate(bytes: usize) -> usize {
    get!(usize: CUDA.cuMemAlloc_v2(bytes))
}

pub fn write(address: usize, data: &[u8]) {
    ok!(CUDA.cuMemcpyHtoD_v2(address, data.as_ptr(), data.len()));
    ok!(CUDA.cuCtxSynchronize());
}

pub fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(CUDA.cuMemcpyDtoH_v2(data.as_mut_ptr(), address, bytes));
    data
}

pub fn free_bytes() -> usize {
    get!(usize: CUDA.cuMemGetInfo_v2(&mut 0usize))
}

/// How many buffers of [`LARGE`] have gone since `free_before`, to the nearest.
pub fn taken_since(free_before: usize) -> usize {
    (free_before.saturating_sub(free_bytes()) + LARGE / 2) / LARGE
}
