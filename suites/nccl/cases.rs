//! NCCL, and the same cases on RCCL. Defects are marked as known for NCCL alone, since the sources are about it.

mod deaths;
mod healthy;
mod memory;
mod mismatches;
mod start;

use rankle::DeviceKind;
use rankle::prelude::*;
use rankle::workload::{Ccl, CclCollective, CclLayout, CclOperator, CclType, NcclCollectives, Workload};

use crate::NCCL;

/// The last release whose stock build runs on a virtual GPU. Its kernels and its launches differ much from today's.
const OLD_NCCL: &str = "nccl-2.14.3";

pub fn cases() -> Vec<Case> {
    let groups = [start::cases, mismatches::cases, memory::cases, deaths::cases, healthy::cases];
    Ccl::ALL.iter().flat_map(|&ccl| groups.iter().flat_map(move |group| group(ccl))).collect()
}

/// A case with a rank on each of as many `gpus`. RCCL needs real ones.
fn case(ccl: Ccl, gpus: u32, name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    // On real GPUs, a sound `ncclCommInitRank` is one call that can take tens of seconds.
    let device = |kind| Device::new(kind).at_least(gpus).hardware_patience(Duration::from_secs(60));
    let case = Case::new(format!("{ccl}::{name}"), workload)
        .about(about)
        .ranks(gpus)
        .env("NCCL_DEBUG", "WARN")
        .env("NCCL_SOCKET_IFNAME", "lo")
        // The workloads wait for no call that is in progress, and this variable overrides what they ask for.
        .env("NCCL_COMM_BLOCKING", 1)
        .patience(Duration::from_secs(3))
        .timeout(Duration::from_secs(300));
    match ccl {
        Ccl::Nccl => case.device(device(DeviceKind::Cuda)).toolchains([NCCL]),
        // On gfx942 and gfx950 with older firmware or an older HIP, RCCL does not start without this variable.
        _ => case.device(device(DeviceKind::Rocm).hardware_only()).env("HSA_NO_SCRATCH_RECLAIM", 1),
    }
}

/// One allreduce that sums `count` ints.
fn one_sum(ccl: Ccl, count: u32) -> NcclCollectives {
    NcclCollectives::default()
        .ccl(ccl)
        .collectives(vec![CclCollective::Allreduce])
        .types(vec![CclType::Int32])
        .operators(vec![CclOperator::Sum])
        .layouts(vec![CclLayout::Apart])
        .counts(vec![count])
}

/// Settings that apply to a case on NCCL, and leave its counterpart on RCCL as it is.
trait OnNccl: Sized {
    fn on_nccl(self, change: impl FnOnce(Case) -> Case) -> Case;

    /// A toolchain can have both libraries, and NCCL's version says nothing about RCCL.
    fn known_in_nccl(self, versions: &str, defect: impl Into<Expect>, source: &str) -> Case {
        self.on_nccl(|case| case.known(package("nccl", versions), defect, source))
    }

    /// Leaves it out of the default run.
    fn slow_on_nccl(self) -> Case {
        self.on_nccl(Case::slow)
    }

    /// The same, and runs it on [`OLD_NCCL`] too.
    fn on_both_releases(self) -> Case {
        self.on_nccl(|case| case.toolchains([NCCL, OLD_NCCL]).slow())
    }
}

impl OnNccl for Case {
    fn on_nccl(self, change: impl FnOnce(Case) -> Case) -> Case {
        if self.stack() == Ccl::Nccl.name() { change(self) } else { self }
    }
}
