//! The virtual CUDA driver and runtime.

mod model;
mod registration;
mod runtime;

use rankle_device_conformance::checks;
use rankle_device_conformance::cuda::{
    CUDA, GPU, LARGE, OUT_OF_MEMORY, STREAMS, VENDOR, allocate, read, start,
};
use rankle_device_conformance::ipc;

use crate::{Driver, held};

pub const DRIVER: Driver = Driver {
    vendor: &VENDOR,
    folders: &["cuda", "cuda-runtime"],
    device_node: "/dev/nvidiactl",
    only_virtual: checks![
        held::a_copy_waits_until_its_own_stream_is_awaited(&STREAMS),
        held::a_copy_that_nothing_waits_for_is_done_in_the_end(&STREAMS),
        model::a_forked_child_and_an_exit_do_not_wait_for_pending_work,
        model::fresh_addresses_never_come_back,
        model::reused_addresses_come_back,
        model::the_ledger_names_who_holds_whose_buffer,
        model::visible_devices_are_renumbered,
        model::a_graph_is_refused_and_named,
        model::without_a_ledger_there_is_no_device,
        registration::a_registered_kernel_runs_with_its_variables,
        runtime::the_per_thread_calls_use_the_threads_own_stream,
        runtime::the_runtime_shares_the_drivers_memory,
        runtime::both_runtimes_have_one_state,
        runtime::the_older_properties_end_sooner,
        runtime::the_older_runtime_finds_the_drivers_calls,
        runtime::no_stream_is_being_captured,
    ],
    peers: &[],
};
