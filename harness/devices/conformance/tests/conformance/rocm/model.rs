//! How the virtual runtimes follow their ledger.

use rankle_device_model::{AmdGpu, Config, DEVICE_VARIABLE};

use super::ipc::shared_buffer;
use super::{GPU, HIP, HSA, LARGE, STREAMS, allocate};
use crate::api::{Api, is_readable};
use crate::backend::{ledger, set_variable, use_devices};
use crate::{get, ok, status};

/// Not for hardware, where it depends on the size of the PCI window.
pub fn the_cpu_reaches_device_memory() {
    let buffer = allocate(LARGE);
    assert!(is_readable(buffer));
    ok!(HIP.hipFree(buffer));
    assert!(!is_readable(buffer));
}

pub fn the_ledger_names_who_holds_whose_buffer() {
    let (buffer, _peer) = shared_buffer(&GPU);
    ok!(HIP.hipFree(buffer));
    let snapshot = ledger().snapshot().unwrap();
    let held = snapshot.held.iter().map(|held| (held.bytes, held.owner, held.holders.clone()));
    assert_eq!(Vec::from_iter(held), [(LARGE as u64, Some(0), vec![1])]);
    assert_eq!((snapshot.counters.ipc_attaches, snapshot.unsupported.len()), (1, 0));
}

pub fn hip_picks_from_the_devices_that_hsa_shows() {
    let ledger = use_devices(Config { devices: 4, ..Config::default() });
    set_variable("ROCR_VISIBLE_DEVICES", "3,2,9,0");
    set_variable("HIP_VISIBLE_DEVICES", "1,2,0");
    assert_eq!(get!(i32: HIP.hipGetDeviceCount()), 1);
    allocate(LARGE);
    assert_eq!([0, 1, 2, 3].map(|device| ledger.used(device).unwrap()), [0, 0, LARGE as u64, 0]);
}

pub fn a_reset_frees_only_the_current_device() {
    allocate(LARGE);
    ok!(HIP.hipSetDevice(1i32));
    allocate(LARGE);
    ok!(HIP.hipDeviceReset());
    assert_eq!([0, 1].map(|device| ledger().used(device).unwrap()), [LARGE as u64, 0]);
}

pub fn what_is_not_modelled_is_refused_and_named() {
    const NOT_SUPPORTED: i32 = 801;
    const HSA_ERROR: i32 = 0x1000;

    assert_eq!([status!(HIP.hipGraphLaunch()), status!(HIP.hipGetLastError())], [NOT_SUPPORTED; 2]);
    assert_eq!(status!(HSA.hsa_queue_create()), HSA_ERROR);
    assert_eq!(
        Vec::from_iter(ledger().snapshot().unwrap().unsupported),
        ["hipGraphLaunch", "hsa_queue_create"]
    );
}

pub fn without_a_ledger_there_is_no_device() {
    const NO_DEVICE: i32 = 100;

    set_variable(DEVICE_VARIABLE, "");
    let mut count = 7i32;
    assert_eq!((status!(HIP.hipGetDeviceCount(&raw mut count)), count), (NO_DEVICE, 0));
}

/// RCCL finds a GPU in each library by its PCI address.
pub fn the_smi_shows_every_gpu_and_its_links() {
    static SMI: Api = Api::new("librocm_smi64.so.1");

    let ledger = use_devices(Config { devices: 3, ..Config::default() });
    set_variable("ROCR_VISIBLE_DEVICES", "2");
    ok!(SMI.rsmi_init(0u64));
    assert_eq!(get!(u32: SMI.rsmi_num_monitor_devices()), 3);
    let (mut id, mut hops, mut kind) = (0u64, 0u64, 0u32);
    ok!(SMI.rsmi_dev_pci_id_get(2u32, &raw mut id));
    let address = format!("{:04x}:{:02x}:00.0", id >> 32, id >> 8 & 0xff);
    assert_eq!(address, AmdGpu(ledger.device(2).unwrap()).pci_address());
    assert!(get!([u8; 32]: HIP.hipDeviceGetPCIBusId(32i32, 0i32)).starts_with(address.as_bytes()));

    for (links, expected) in [(12, (1, 2)), (0, (2, 1))] {
        use_devices(Config { links, ..Config::default() });
        ok!(SMI.rsmi_topo_get_link_type(0u32, 1u32, &raw mut hops, &raw mut kind));
        assert_eq!((hops, kind), expected);
    }
}

pub fn a_free_in_stream_order_waits_for_earlier_work() {
    let (stream, pinned) = ((STREAMS.create)(), (STREAMS.allocate_pinned)(4));
    let buffer = get!(usize: HIP.hipMallocAsync(LARGE, stream));
    ok!(HIP.hipMemsetD8Async(buffer, 7u8, 4usize, stream));
    ok!(HIP.hipMemcpyDtoHAsync(pinned, buffer, 4usize, stream));
    ok!(HIP.hipFreeAsync(buffer, stream));
    ok!(HIP.hipStreamSynchronize(stream));
    assert_eq!(((STREAMS.read)(pinned, 4), ledger().used(0).unwrap()), (vec![7; 4], 0));
}
