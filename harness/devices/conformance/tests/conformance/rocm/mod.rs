//! The virtual HSA and HIP.

mod code_object;
mod kernels;
mod model;
mod modules;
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
        releases::hip_7_has_the_symbols_of_later_releases,
        releases::hip_imports_the_allocator_of_hsa,
        model::the_cpu_reaches_device_memory,
        model::the_ledger_names_who_holds_whose_buffer,
        model::hip_picks_from_the_devices_that_hsa_shows,
        model::a_reset_frees_only_the_current_device,
        model::the_smi_shows_every_gpu_and_its_links,
        model::a_free_in_stream_order_waits_for_earlier_work,
        model::what_is_not_modelled_is_refused_and_named,
        model::without_a_ledger_there_is_no_device,
        kernels::a_kernel_gets_its_own_and_the_hidden_arguments,
        kernels::a_kernel_reads_its_shape_from_its_packet,
        kernels::a_launch_must_fit_the_device_and_its_kernel,
        kernels::a_kernel_that_leaves_its_buffer_stops_its_device,
        kernels::a_kernel_reaches_host_memory_only_while_it_is_registered,
        kernels::the_buffer_for_calling_the_host_is_not_modelled,
        kernels::a_library_registers_its_kernels_and_variables,
        modules::each_form_of_image_is_loaded_and_relocated,
        modules::code_for_another_gpu_is_refused_and_named,
        modules::damaged_code_is_an_error,
        modules::a_large_compressed_bundle_is_unpacked_once_for_each_build,
        modules::a_job_that_cannot_write_to_the_cache_keeps_the_code_itself,
    ],
    peers: &[],
};
