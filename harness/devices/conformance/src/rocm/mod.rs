//! AMD's HSA runtime, and HIP on top of it.

mod hsa;
pub mod ipc;
mod memory;
pub mod releases;

use std::sync::LazyLock;

use crate::api::Api;
use crate::measure::{self, Memory};
use crate::{Vendor, checks, get, ok};

pub const VENDOR: Vendor = Vendor {
    name: "rocm",
    checks: checks![
        memory::copies_keep_every_byte,
        memory::a_fill_of_any_alignment_stays_in_its_range,
        memory::allocations_count_until_they_are_freed,
        memory::a_failure_is_the_last_error_until_that_is_read,
        memory::buffer_ids_never_come_back,
        memory::an_event_follows_the_work_of_its_stream,
        hsa::calls_need_a_start,
        hsa::a_callback_ends_an_iteration,
        hsa::pointer_info_knows_hips_memory,
        hsa::pointer_info_writes_no_more_than_the_caller_has,
        hsa::a_copy_counts_its_signal_down,
        ipc::a_peer_reads_and_writes_a_buffer,
        ipc::freed_memory_lives_until_the_peer_closes_it,
        ipc::freed_memory_lives_until_the_peer_dies,
        ipc::a_handle_belongs_to_one_allocation,
        ipc::a_process_cannot_open_its_own_handle,
        releases::symbols_have_amds_versions,
        releases::memory_types_are_those_of_the_release,
        releases::properties_have_the_layouts_of_the_release,
    ],
    peers: checks![ipc::importer],
    memory: Memory {
        start: || ok!(HIP.hipSetDevice(0i32)),
        device_name: || measure::text(&get!([u8; 32]: HIP.hipDeviceGetName(32i32, 0i32))),
        allocate,
        free: |buffer| ok!(HIP.hipFree(buffer)),
        free_bytes,
        share: Some(ipc::shared_buffer),
    },
};

pub static HSA: Api = Api::new("libhsa-runtime64.so.1");

/// The newest HIP that is installed.
pub static HIP: LazyLock<Api> = LazyLock::new(|| {
    let is_virtual = std::env::var_os(rankle_device_model::DEVICE_VARIABLE).is_some();
    let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
    // A ROCm on the same machine may have a newer release than the virtual ones.
    let mut releases = names.into_iter().skip(is_virtual.into()).map(Api::new);
    releases.find(Api::is_installed).expect("no HIP is on the library path")
});

pub const INVALID_VALUE: i32 = 1;

/// Large enough to stand out from whatever else a real runtime allocates meanwhile.
pub const LARGE: usize = measure::SHARED;

pub fn allocate(bytes: usize) -> usize {
    get!(usize: HIP.hipMalloc(bytes))
}

pub fn write(address: usize, data: &[u8]) {
    ok!(HIP.hipMemcpyHtoD(address, data.as_ptr(), data.len()));
    ok!(HIP.hipDeviceSynchronize());
}

pub fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(HIP.hipMemcpyDtoH(data.as_mut_ptr(), address, bytes));
    data
}

pub fn free_bytes() -> usize {
    get!(usize: HIP.hipMemGetInfo(&mut 0usize))
}

/// How many buffers of [`LARGE`] have gone since `free_before`, to the nearest.
pub fn taken_since(free_before: usize) -> usize {
    (free_before.saturating_sub(free_bytes()) + LARGE / 2) / LARGE
}
