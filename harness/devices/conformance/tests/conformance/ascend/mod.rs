//! The virtual NPU.

mod model;
mod plog;

use rankle_device_conformance::ascend::{
    ACL, ALLOCATION_FAILED, HAL, LARGE, STREAMS, VENDOR, allocate, hal, start, try_write,
};
use rankle_device_conformance::checks;

use crate::{Driver, held};

pub const DRIVER: Driver = Driver {
    vendor: &VENDOR,
    folders: &["ascend"],
    device_node: "/dev/davinci_manager",
    only_virtual: checks![
        held::a_copy_waits_until_its_own_stream_is_awaited(&STREAMS),
        model::visible_devices_are_renumbered,
        model::only_mapped_addresses_can_be_copied,
        model::memory_that_is_never_unmapped_is_lost,
        model::a_launch_is_refused_and_named,
        model::usage_is_counted_by_module,
        model::a_preload_shows_the_installation,
        plog::closing_logs_what_is_left,
        plog::a_failed_allocation_logs_who_has_the_memory,
        plog::an_exit_logs_and_a_kill_does_not,
    ],
    peers: checks![model::reader_of_the_installation, plog::leaker],
};
