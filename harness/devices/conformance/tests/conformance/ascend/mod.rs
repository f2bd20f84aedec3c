//! ACL and the HAL.

mod acl;
mod hal;
mod model;
mod plog;

use crate::api::{Api, get, ok, status};
use crate::{MIB, Vendor, checks};

pub const VENDOR: Vendor = Vendor {
    name: "ascend",
    folders: &["ascend"],
    device_node: "/dev/davinci_manager",
    common: checks![
        acl::calls_need_a_device,
        acl::copies_and_fills_keep_every_byte,
        acl::allocations_count_until_they_are_freed,
        acl::impossible_allocations_and_copies_fail,
        acl::the_last_reset_frees_the_devices_memory,
        hal::a_copy_crosses_neighbouring_mappings,
        hal::a_map_must_fit_a_free_part_of_its_range,
        hal::released_memory_lives_until_it_is_unmapped,
        hal::released_memory_lives_until_the_peer_lets_go,
    ],
    only_virtual: checks![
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
    peers: checks![hal::importer, model::reader_of_the_installation, plog::leaker],
};

static ACL: Api = Api::new("libascendcl.so");
static HAL: Api = Api::new("libascend_hal.so");

const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const ALLOCATION_FAILED: i32 = 207001;

/// Large enough to stand out from whatever else a real driver allocates meanwhile.
const LARGE: usize = 256 * MIB;

fn start() {
    ok!(ACL.aclInit(0usize));
    ok!(ACL.aclrtSetDevice(0i32));
}

fn allocate(bytes: usize) -> usize {
    get!(usize: ACL.aclrtMalloc(bytes, 0i32))
}

fn try_write(address: usize, data: &[u8]) -> i32 {
    status!(ACL.aclrtMemcpy(address, data.len(), data.as_ptr(), data.len(), HOST_TO_DEVICE))
}

fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(ACL.aclrtMemcpy(data.as_mut_ptr(), bytes, address, bytes, DEVICE_TO_HOST));
    data
}

/// The bytes in use on the device, in units of [`LARGE`].
fn in_use() -> f64 {
    const HBM: i32 = 1;

    let (mut free, mut total) = (0usize, 0usize);
    ok!(ACL.aclrtGetMemInfo(HBM, &raw mut free, &raw mut total));
    (total - free) as f64 / LARGE as f64
}

fn taken_since(in_use_before: f64) -> i32 {
    (in_use() - in_use_before).round() as i32
}
