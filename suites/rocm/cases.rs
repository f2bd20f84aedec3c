//! MPI over a ROCm-aware UCX, whose IPC cache keeps a peer's buffers alive after they are freed.

use rankle::Evidence;
use rankle::prelude::*;
use rankle::workload::{DeviceMessages, ExportThenFree};

use crate::ipc::{self, OFF};
use crate::{OVER_UCX, ROCM_MPICH, ROCM_OPENMPI};

const UCX_REPORT: &str = "https://github.com/open-mpi/ompi/issues/13170";
const EXPORT_REPORT: &str = "https://github.com/ROCm/hip/issues/3886";

/// HIP's `hipErrorOutOfMemory`.
const OUT_OF_MEMORY: i32 = 2;
const CACHE: &str = "UCX_ROCM_IPC_CACHE_IPC_HANDLES";
pub const LEGACY: &str = "HSA_ENABLE_IPC_MODE_LEGACY";
const IPC_OFF: (&str, &str) = ("UCX_TLS", "sm,self,rocm_copy");
const PUT: (&str, &str) = ("UCX_RNDV_SCHEME", "put_zcopy");

pub fn allocations() -> AtCall {
    Fault::on_all_ranks().at(Call::HipMalloc)
}

fn device() -> Device {
    ipc::ucx_without("rocm_ipc").into_iter().fold(Device::rocm(), Device::through_ipc_unless)
}

fn watched(name: &str, about: &str, device: Device, messages: DeviceMessages, fault: Fault) -> Case {
    let case = |messages| {
        Case::new(format!("rocm::{name}"), messages)
            .about(about)
            .device(device)
            .toolchains([ROCM_OPENMPI, ROCM_MPICH])
            .only_on(openmpi("..").and(ucx("..")))
            .only_on(mpich("..").and(ucx("..")))
            .env_on(openmpi(".."), OVER_UCX)
            .env("UCX_TLS", "sm,self,rocm_copy,rocm_ipc")
            // Its toolchains are images, which take minutes to build.
            .slow()
    };
    ipc::watched(case, messages, fault)
}

/// Buffers of 2, 4 and so on to 16 MiB.
fn growing(name: &str, variant: &str, about: &str, device: Device, messages: DeviceMessages) -> Case {
    watched(name, about, device, messages, allocations().growing(2.mib())).variant(variant)
}

/// The stacks on which exporting a buffer is enough to leak it, whatever the MPI does.
fn leaking_exports() -> When {
    package("rocm", "7..").with_env(LEGACY, "0")
}

/// Marks the leak of UCX's cache as known, unless a setting works around it.
fn with_known_cache(case: Case, defect: impl Into<Expect>) -> Case {
    let defect = defect.into();
    ipc::ucx_with("rocm_ipc").into_iter().fold(case, |case, with_ipc| {
        case.known(with_ipc.clone().unless_env(CACHE, OFF), defect.clone(), UCX_REPORT)
            // The switch came in 1.19.
            .known(with_ipc.clone().and(ucx("..1.19")), defect.clone(), UCX_REPORT)
            // The kernel's own driver has no other mode.
            .known(with_ipc.and(leaking_exports()).on(Evidence::Hardware), defect.clone(), EXPORT_REPORT)
    })
}

pub fn cases() -> Vec<Case> {
    [leaks(), settings(), exports()].concat()
}

fn leaks() -> Vec<Case> {
    let messages = DeviceMessages::default;
    let buffers = |variant, about, device| growing("growing_buffers", variant, about, device, messages());
    let reusing = || device().addresses(AddressPolicy::Reuse);
    let leaking = [
        buffers("fresh_addresses", "Each round's GPU buffers are 2 MiB larger, and are freed after use.", device()).bug(Bug::new(UCX_REPORT, "UCX's ROCm IPC cache keeps freed buffers").broken([ROCM_OPENMPI, ROCM_MPICH])),
        watched(
            "moving_buffers",
            "Buffers keep their size, but the range of each freed one is occupied.",
            reusing(),
            messages(),
            allocations().moving(),
        ),
        growing(
            "small_messages",
            "default",
            "Messages of just under 1 MB, from buffers that grow.",
            device(),
            messages().size(976.kib()),
        ),
        watched(
            "many_in_flight",
            "64 messages are under way at once, more than a bounded cache would hold, from buffers that move.",
            reusing(),
            messages().size(256.kib()).in_flight(64),
            allocations().moving(),
        )
        // A real runtime carves small buffers from blocks, which the fault itself would keep alive.
        .env("HSA_DISABLE_FRAGMENT_ALLOCATOR", 1),
    ];
    let until_full = "Buffers grow on a device with room for the largest, but not for all of them.";
    let mut cases = Vec::from(leaking.map(|case| with_known_cache(case, Outcome::Leak)));
    let others = [
        buffers(
            "reused_addresses",
            "The same, on a device that gives freed addresses out again.",
            reusing().virtual_only(),
        ),
        buffers("ipc_off", "The same with UCX's IPC off, which must not leak.", device())
            .env(IPC_OFF.0, IPC_OFF.1),
    ];
    cases.splice(1..1, others);
    cases.extend([
        with_known_cache(
            growing("out_of_memory", "default", until_full, device(), messages().rounds(10))
                .inject(allocations().nth(2).exhaust_device(80.mib())),
            Expect::from([Outcome::Leak, Outcome::Reported]).error(OUT_OF_MEMORY),
        ),
        with_known_cache(
            growing(
                "receiver_leaks",
                "default",
                "Under put_zcopy the sender attaches the receiver's buffers, so the leak moves to that device.",
                device().at_least(2),
                messages(),
            )
            .env(PUT.0, PUT.1),
            Expect::from(Outcome::Leak).found_on(1, FindingKind::Growth),
        ),
    ]);
    cases
}

fn settings() -> Vec<Case> {
    let row = |(variant, setting): (&str, Option<(&str, &str)>)| {
        let about = "Growing buffers under one of UCX's settings, and the bandwidth that it leaves.";
        let case =
            growing("ipc_settings", variant, about, device(), DeviceMessages::default().bandwidth(true));
        with_known_cache(case.settings(setting), Outcome::Leak)
    };
    [
        ("default", None),
        ("ipc_off", Some(IPC_OFF)),
        ("cache_off", Some((CACHE, "n"))),
        ("put_zcopy", Some(PUT)),
    ]
    .map(row)
    .into()
}

fn exports() -> Vec<Case> {
    let case = |variant, about, legacy| {
        Case::new("rocm::export_then_free", ExportThenFree::default())
            .variant(variant)
            .about(about)
            .ranks(1)
            .device(Device::rocm().hardware_only())
            .env(LEGACY, legacy)
            .watch([Resource::Device])
            .control(Twin::running(ExportThenFree::default().export(false)))
            .known(leaking_exports(), Outcome::Leak, EXPORT_REPORT)
            .slow()
    };
    vec![
        case("dma_buf", "A buffer is freed after its IPC handle was made, and never opened.", 0)
            .bug(Bug::new(EXPORT_REPORT, "A buffer whose IPC handle was made is not freed")),
        case("legacy", "The same in the legacy IPC mode, which must not leak.", 1),
    ]
}
