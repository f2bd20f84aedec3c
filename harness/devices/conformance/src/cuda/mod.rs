//! The CUDA driver and NVML.

mod calls;
mod context;
mod memory;
mod nvml;

pub use calls::*;

use crate::measure::{self, Memory};
use crate::{Vendor, checks, get, ipc};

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
        ipc::a_peer_reads_and_writes_a_buffer(&GPU),
        ipc::freed_memory_lives_until_the_peer_closes_it(&GPU),
        ipc::freed_memory_lives_until_the_peer_dies(&GPU),
        nvml::nvml_sees_the_same_device,
    ],
    peers: checks![ipc::importer(&GPU)],
    memory: Memory {
        start: || _ = start(),
        device_name: || measure::text(&get!([u8; 32]: CUDA.cuDeviceGetName(32i32, 0i32))),
        allocate,
        free: GPU.free,
        free_bytes,
        share: Some(|| ipc::shared_buffer(&GPU)),
    },
};
