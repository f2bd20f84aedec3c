//! The virtual HSA and HIP.

mod model;
mod releases;

use rankle_device_conformance::checks;
use rankle_device_conformance::ipc;
use rankle_device_conformance::rocm::{GPU, HIP, HSA, LARGE, STREAMS, VENDOR, allocate};

use crate::{Driver, held};

pub const DRIVER: Driver = Driver {
    vendor: &VENDOR,
    folders: &["rocm"],
    device_node: "/dev/kfd",
    only_virtual: checks![
        held::a_copy_waits_until_its_own_stream_is_awaited(&STREAMS),
        releases::hip_5_is_the_older_interface,
        releases::hip_6_is_the_newer_interface,
        releases::hip_imports_the_allocator_of_hsa,
        model::the_cpu_reaches_device_memory,
        model::the_ledger_names_who_holds_whose_buffer,
        model::hip_picks_from_the_devices_that_hsa_shows,
        model::a_reset_frees_only_the_current_device,
        model::what_is_not_modelled_is_refused_and_named,
        model::without_a_ledger_there_is_no_device,
    ],
    peers: &[],
};
