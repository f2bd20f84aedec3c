//! AMD's HSA runtime, and HIP on top of it.

mod calls;
mod hsa;
mod ipc;
mod memory;
pub mod releases;

pub use calls::*;

use crate::measure::{self, Memory};
use crate::{Vendor, checks, get, ok, streams};

pub const VENDOR: Vendor = Vendor {
    name: "rocm",
    checks: checks![
        memory::copies_keep_every_byte,
        memory::a_fill_of_any_alignment_stays_in_its_range,
        memory::allocations_count_until_they_are_freed,
        memory::a_failure_is_the_last_error_until_that_is_read,
        memory::a_pool_counts_what_is_allocated_from_it,
        memory::buffer_ids_never_come_back,
        memory::an_event_follows_the_work_of_its_stream,
        streams::work_is_done_in_order_and_not_before_its_turn(&STREAMS),
        streams::a_stopped_stream_holds_up_no_other(&STREAMS),
        streams::an_event_orders_two_streams(&STREAMS),
        hsa::calls_need_a_start,
        hsa::a_callback_ends_an_iteration,
        hsa::pointer_info_knows_hips_memory,
        hsa::pointer_info_writes_no_more_than_the_caller_has,
        hsa::a_copy_counts_its_signal_down,
        hsa::a_copy_waits_for_the_signals_that_it_depends_on,
        ipc::a_peer_reads_and_writes_a_buffer(&GPU),
        ipc::freed_memory_lives_until_the_peer_closes_it(&GPU),
        ipc::freed_memory_lives_until_the_peer_dies(&GPU),
        ipc::a_handle_belongs_to_one_allocation,
        ipc::a_process_cannot_open_its_own_handle,
        releases::symbols_have_amds_versions,
        releases::memory_types_are_those_of_the_release,
        releases::properties_have_the_layouts_of_the_release,
    ],
    peers: checks![ipc::importer(&GPU)],
    memory: Memory {
        start: || ok!(HIP.hipSetDevice(0i32)),
        device_name: || measure::text(&get!([u8; 32]: HIP.hipDeviceGetName(32i32, 0i32))),
        allocate,
        free: GPU.free,
        free_bytes,
        share: Some(|| ipc::shared_buffer(&GPU)),
    },
};
