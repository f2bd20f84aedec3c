//! How the virtual driver follows its ledger.

use rankle_device_model::{AddressPolicy, Config, DEVICE_VARIABLE};

use super::ipc::shared_buffer;
use super::{CUDA, GPU, LARGE, STREAMS, allocate, start};
use crate::backend::{ledger, set_variable, use_devices};
use crate::{MIB, get, ok, status};

fn comes_back(addresses: AddressPolicy) -> bool {
    use_devices(Config { addresses, ..Config::default() });
    start();
    let first = allocate(2 * MIB);
    ok!(CUDA.cuMemFree_v2(first));
    allocate(4 * MIB) == first
}

pub fn fresh_addresses_never_come_back() {
    assert!(!comes_back(AddressPolicy::Fresh));
}

pub fn reused_addresses_come_back() {
    assert!(comes_back(AddressPolicy::Reuse));
}

pub fn the_ledger_names_who_holds_whose_buffer() {
    let (buffer, _peer) = shared_buffer(&GPU);
    ok!(CUDA.cuMemFree_v2(buffer));
    let snapshot = ledger().snapshot().unwrap();
    let held = snapshot.held.iter().map(|held| (held.bytes, held.owner, held.holders.clone()));
    assert_eq!(Vec::from_iter(held), [(LARGE as u64, Some(0), vec![1])]);
    assert_eq!(snapshot.counters.ipc_attaches, 1);
}

pub fn visible_devices_are_renumbered() {
    set_variable("CUDA_VISIBLE_DEVICES", "1,7,0");
    start();
    assert_eq!(get!(i32: CUDA.cuDeviceGetCount()), 1);
    allocate(LARGE);
    assert_eq!([0, 1].map(|device| ledger().used(device).unwrap()), [0, LARGE as u64]);
}

pub fn a_graph_is_refused_and_named() {
    const NOT_SUPPORTED: i32 = 801;

    start();
    assert_eq!(status!(CUDA.cuGraphLaunch()), NOT_SUPPORTED);
    assert_eq!(Vec::from_iter(ledger().snapshot().unwrap().unsupported), ["cuGraphLaunch"]);
}

pub fn without_a_ledger_there_is_no_device() {
    const NO_DEVICE: i32 = 100;

    set_variable(DEVICE_VARIABLE, "");
    assert_eq!(status!(CUDA.cuInit(0u32)), NO_DEVICE);
}

pub fn a_forked_child_and_an_exit_do_not_wait_for_pending_work() {
    const NOT_INITIALIZED: i32 = 3;

    let (stream, buffer) = STREAMS.stream_and_buffer();
    std::mem::forget(STREAMS.stop(stream));
    (STREAMS.fill)(buffer, 2, stream);
    let mut ending = 0;
    // SAFETY: the child makes one call and exits, and the parent waits for it.
    unsafe {
        match libc::fork() {
            0 => libc::exit(status!(CUDA.cuStreamSynchronize(stream))),
            child => libc::waitpid(child, &raw mut ending, 0),
        }
    };
    assert_eq!(libc::WEXITSTATUS(ending), NOT_INITIALIZED);
    assert!(!(STREAMS.is_done)(stream));
}
