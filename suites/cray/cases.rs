//! Cray MPICH on AMD GPUs: the leaks of its IPC cache in OLCF's Frontier guide, under each setting that it names.
//!
//! The cache is in the GPU Transport Layer, so its release, `cray-gtl`, is the one that counts.

use rankle::prelude::*;
use rankle::workload::DeviceMessages;
use rankle_toolchain::cray::{MPI, ROCM_GTL};

use crate::ipc;
use crate::rocm::allocations;

const GUIDE: &str = "https://github.com/olcf/olcf-user-docs/pull/1081";

type Setting = (&'static str, &'static str);

const IPC_OFF: Setting = ("MPICH_GPU_IPC_ENABLED", "0");
/// The signal by which an owner has its peers drop a buffer, as it is switched on from 9.1, and before.
const ENABLE_SIGNAL: Setting = ("GTL_ENABLE_HSA_IPC_SIGNAL_CACHE", "1");
const UNDISABLE_SIGNAL: Setting = ("GTL_DISABLE_HSA_IPC_SIGNAL_CACHE", "0");
const DMA_BUF: Setting = (crate::rocm::LEGACY, "0");
const NO_CPU_COPIES: Setting = ("GTL_HSA_VSMSG_CUTOFF_SIZE", "0");
const CACHE_SIZE: &str = "MPICH_GPU_IPC_CACHE_MAX_SIZE";
/// The sizes from 64, which hold all that is in flight, and those that a few rounds fill.
const LARGE: &str = r"6[4-9]|[7-9]\d|[1-9]\d{2,}";
const TINY: &str = "[12]";

/// The releases that unmap a buffer which they evict or are told to drop, and those before them.
const WITH_UNMAP_FIX: &str = "8.1.33..";
const BEFORE_UNMAP_FIX: &str = "..8.1.33";

fn gtl(range: &str) -> When {
    package("cray-gtl", range).unless_env(IPC_OFF.0, IPC_OFF.1)
}

/// The stacks with IPC on whose peers are never told of a free.
fn without_signal() -> Vec<When> {
    vec![
        gtl(BEFORE_UNMAP_FIX),
        gtl(WITH_UNMAP_FIX).and(package("rocm", "..6.4")),
        gtl("8.1.33..9.1").unless_env(UNDISABLE_SIGNAL.0, UNDISABLE_SIGNAL.1),
        gtl("9.1..").unless_env(ENABLE_SIGNAL.0, ENABLE_SIGNAL.1),
    ]
}

fn row(
    name: &str,
    about: &str,
    messages: DeviceMessages,
    fault: Fault,
    (variant, settings): (&str, &[Setting]),
) -> Case {
    let device =
        Device::rocm().hardware_only().through_ipc_unless(any_stack().with_env(IPC_OFF.0, IPC_OFF.1));
    let case = |messages| {
        Case::new(format!("cray::{name}"), messages)
            .variant(variant)
            .about(about)
            .device(device)
            .only_on(package(MPI, "..").and(package("rocm", "..")))
            .preload(ROCM_GTL)
            .env("MPICH_GPU_SUPPORT_ENABLED", 1)
            // ROCm's own default has changed several times, and Cray MPICH is made for this one.
            .env(DMA_BUF.0, 1)
            .settings(settings.iter().copied())
            .slow()
    };
    ipc::watched(case, messages.bandwidth(true), fault)
}

fn leaking_on(case: Case, stacks: impl IntoIterator<Item = When>) -> Case {
    stacks.into_iter().fold(case, |case, stack| case.known(stack, Outcome::Leak, GUIDE))
}

pub fn cases() -> Vec<Case> {
    [growing_buffers(), small_messages(), many_in_flight()].concat()
}

fn growing_buffers() -> Vec<Case> {
    let rows: [(&str, &[Setting]); 5] = [
        ("default", &[]),
        ("ipc_off", &[IPC_OFF]),
        ("enable_signal_cache", &[ENABLE_SIGNAL]),
        ("undisable_signal_cache", &[UNDISABLE_SIGNAL]),
        ("tiny_cache", &[(CACHE_SIZE, "2")]),
    ];
    let case = |settings| {
        let about = "Each round's GPU buffers are 2 MiB larger, under one of Cray MPICH's settings.";
        let case = row(
            "growing_buffers",
            about,
            DeviceMessages::default(),
            allocations().growing(2.mib()),
            settings,
        );
        let never_evicted = without_signal().into_iter().map(|stack| stack.unless_env(CACHE_SIZE, TINY));
        leaking_on(case, never_evicted.chain([gtl(BEFORE_UNMAP_FIX)]))
    };
    rows.map(case).into()
}

fn small_messages() -> Vec<Case> {
    let rows: [(&str, &[Setting]); 5] = [
        ("default", &[]),
        ("ipc_off", &[IPC_OFF]),
        ("signal_cache", &[ENABLE_SIGNAL, UNDISABLE_SIGNAL]),
        ("no_cpu_copies", &[ENABLE_SIGNAL, UNDISABLE_SIGNAL, NO_CPU_COPIES]),
        ("dma_buf", &[ENABLE_SIGNAL, UNDISABLE_SIGNAL, NO_CPU_COPIES, DMA_BUF]),
    ];
    let case = |settings| {
        let about = "Messages of just under 1 MB from buffers that grow, under one of Cray MPICH's settings.";
        let messages = DeviceMessages::default().size(976.kib());
        let case = row("small_messages", about, messages, allocations().growing(2.mib()), settings);
        // The workaround takes both.
        let without_half =
            [DMA_BUF, NO_CPU_COPIES].map(|(name, value)| gtl(WITH_UNMAP_FIX).unless_env(name, value));
        leaking_on(case, without_signal().into_iter().chain(without_half))
    };
    rows.map(case).into()
}

fn many_in_flight() -> Vec<Case> {
    // The pool of signals must be as large as the cache.
    let large =
        [ENABLE_SIGNAL, UNDISABLE_SIGNAL, (CACHE_SIZE, "128"), ("GTL_IPC_SIGNAL_POOL_TABLE_LEN", "128")];
    let rows: [(&str, &[Setting]); 4] = [
        ("default", &[]),
        ("ipc_off", &[IPC_OFF]),
        ("signal_cache", &[ENABLE_SIGNAL, UNDISABLE_SIGNAL]),
        ("large_cache", &large),
    ];
    let case = |settings| {
        let about =
            "64 messages are under way at once, from buffers that move, and the cache holds 50 by default.";
        let case = row(
            "many_in_flight",
            about,
            DeviceMessages::default().in_flight(64),
            allocations().moving(),
            settings,
        )
        // It must exceed that pool.
        .env("GTL_MAX_SIG_HANDLER_LEN", 1024)
        .known(
            gtl(BEFORE_UNMAP_FIX).unless_env(CACHE_SIZE, LARGE),
            [Outcome::Crash, Outcome::Reported],
            GUIDE,
        );
        // Without the signal a large cache fills in two rounds and then evicts, which is no leak.
        leaking_on(
            case,
            [
                gtl(WITH_UNMAP_FIX).unless_env(CACHE_SIZE, LARGE),
                gtl(BEFORE_UNMAP_FIX).with_env(CACHE_SIZE, LARGE),
            ],
        )
    };
    rows.map(case).into()
}
