//! ACL and the HAL.

mod acl;
mod calls;
pub mod hal;

pub use calls::*;

use crate::measure::Memory;
use crate::{Vendor, checks, ok, streams};

pub const VENDOR: Vendor = Vendor {
    name: "ascend",
    checks: checks![
        acl::calls_need_a_device,
        acl::copies_and_fills_keep_every_byte,
        acl::allocations_count_until_they_are_freed,
        acl::impossible_allocations_and_copies_fail,
        acl::the_last_reset_frees_the_devices_memory,
        streams::work_is_done_in_order_and_not_before_its_turn(&STREAMS),
        streams::a_stopped_stream_holds_up_no_other(&STREAMS),
        streams::an_event_orders_two_streams(&STREAMS),
        hal::a_copy_crosses_neighbouring_mappings,
        hal::a_map_must_fit_a_free_part_of_its_range,
        hal::released_memory_lives_until_it_is_unmapped,
        hal::released_memory_lives_until_the_peer_lets_go,
    ],
    peers: checks![hal::importer],
    memory: Memory {
        start,
        device_name: chip_name,
        allocate,
        free: |buffer| ok!(ACL.aclrtFree(buffer)),
        free_bytes: || free_and_total().0,
        // Memory is shared through the HAL, whose caller chooses the addresses.
        share: None,
    },
};
