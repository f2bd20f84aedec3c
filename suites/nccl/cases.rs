//! NCCL, and the same cases on RCCL. Defects are marked as known for NCCL alone, since the sources are about it.

use rankle::DeviceKind;
use rankle::prelude::*;
use rankle::workload::{Ccl, GPU_VARIABLE, NcclAllreduce, NcclUniqueId, Workload};

use crate::{NCCL, reported};

const PORT: u16 = 28_900;
const RANK_COUNTS_DIFFER: &str = "NCCL WARN Bootstrap Root : mismatch in (rank count|info) from procs";

pub fn cases() -> Vec<Case> {
    Ccl::ALL.iter().flat_map(|&ccl| [start(ccl), sums(ccl)].concat()).collect()
}

/// A case that needs as many real `gpus`, with a rank on each.
fn case(ccl: Ccl, gpus: u32, name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    let (kind, toolchain) =
        if ccl == Ccl::Nccl { (DeviceKind::Cuda, Some(NCCL)) } else { (DeviceKind::Rocm, None) };
    let case = Case::new(format!("{ccl}::{name}"), workload)
        .about(about)
        .ranks(gpus)
        .device(Device::new(kind).at_least(gpus).hardware_only())
        .toolchains(toolchain)
        .env("NCCL_DEBUG", "WARN")
        .env("NCCL_SOCKET_IFNAME", "lo")
        // The workloads wait for no call that is in progress, and this variable overrides what they ask for.
        .env("NCCL_COMM_BLOCKING", 1)
        // A sound `ncclCommInitRank` is one call that can take tens of seconds.
        .patience(Duration::from_secs(60))
        .timeout(Duration::from_secs(300));
    // On gfx942 and gfx950 with older firmware or an older HIP, RCCL does not start without it.
    if ccl == Ccl::Nccl { case } else { case.env("HSA_NO_SCRATCH_RECLAIM", 1) }
}

fn start(ccl: Ccl) -> Vec<Case> {
    let pair = |name, about| case(ccl, 2, name, about, NcclAllreduce::default().ccl(ccl));
    let about = "The bootstrap is told to use an interface that does not exist.";
    let mut missing_interface = case(ccl, 1, "missing_interface", about, NcclUniqueId::default().ccl(ccl))
        .inject(Fault::on_all_ranks().missing_interface("NCCL_SOCKET_IFNAME").invalid_use())
        .expect(reported().log("NCCL WARN Bootstrap ?: no socket interface found"));
    // NCCL is known to get this far with no driver.
    missing_interface.device.take_if(|_| ccl == Ccl::Nccl);
    let rank_count =
        pair("mismatched_rank_count", "Rank 1 says that there are 3 ranks, and rank 0 that there are 2.")
            .inject(Fault::on_rank(1).at(Call::NcclCommInitRank).count_by(1).invalid_use())
            .expect(reported().log(RANK_COUNTS_DIFFER));
    vec![
        missing_interface,
        pair("occupied_port", "The port on which the root is to listen is taken.")
            .env("NCCL_COMM_ID", format!("127.0.0.1:{PORT}"))
            .inject(Fault::on_rank(0).occupy_port(PORT))
            .decided_by([0])
            .expect(
                reported()
                    .error_on(0, "ncclSystemError")
                    .log_on(0, "NCCL WARN Call to bind failed ?: Address already in use"),
            ),
        known(
            rank_count,
            "2.21..2.31",
            Expect::from(Outcome::Hang).log_on(0, RANK_COUNTS_DIFFER),
            "seen on the host code of 2.21.5; up to 2.30.7 the root's thread warns and ends, and tells no rank",
        ),
        pair("duplicate_gpu", "Rank 1 takes the GPU of rank 0.")
            .inject(Fault::on_rank(1).env(GPU_VARIABLE, "0").invalid_use())
            .expect(
                reported()
                    .error("ncclInvalidUsage")
                    .log("NCCL WARN (Duplicate GPU detected|Multiple Ranks are using the same GPU)"),
            ),
    ]
}

fn sums(ccl: Ccl) -> Vec<Case> {
    const COUNTS: &str = "https://github.com/NVIDIA/nccl/issues/1417";
    const ONE_RANK: &str = "https://github.com/NVIDIA/nccl/issues/1944";
    let reproducing =
        |case: Case, report, defect| if ccl == Ccl::Nccl { case.bug(Bug::new(report, defect)) } else { case };
    let sum = || NcclAllreduce::default().ccl(ccl);
    let counts = |variant, larger: u32, smaller: u32| {
        let about = format!("Rank 1 sums {smaller} ints, and rank 0 sums {larger}.");
        let case = case(ccl, 2, "mismatched_counts", &about, sum().count(larger))
            .variant(variant)
            .inject(Fault::on_rank(1).at(Call::NcclAllReduce).count_to(smaller.into()))
            .expect(reported());
        // Which of the two shows depends on whether the counts come to the same number of transfers.
        known(case, "..", [Outcome::Hang, Outcome::Corruption].into(), COUNTS)
    };
    let about = "A communicator of one rank sums 400 times.";
    let alone = case(ccl, 1, "one_rank_allreduce", about, sum().rounds(400))
        .watch([Resource::Heap])
        .control(Twin::running(sum().rounds(400).copies_only(true)));
    vec![
        reproducing(
            counts("far_apart", 1 << 20, 1024),
            COUNTS,
            "Counts that differ hang, or in `two_apart` give a wrong sum",
        ),
        counts("two_apart", 1024, 1022),
        reproducing(
            known(alone, "2.27.3..2.29.7", Outcome::Leak.into(), ONE_RANK),
            ONE_RANK,
            "An allreduce on one rank leaks 160 B of heap",
        ),
    ]
}

/// Marks a defect as known in NCCL only. A toolchain can have both libraries, and NCCL's version says nothing about
/// RCCL.
fn known(case: Case, versions: &str, defect: Expect, source: &str) -> Case {
    if case.stack() == Ccl::Nccl.name() {
        case.known(package("nccl", versions), defect, source)
    } else {
        case
    }
}
