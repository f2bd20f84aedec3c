//! NCCL. The `rccl` suite runs the same cases, so each is written for both libraries.

mod deaths;
mod healthy;
mod memory;
mod mismatches;
mod start;

use rankle::DeviceKind;
use rankle::prelude::*;
use rankle::workload::{Ccl, CclCollective, CclLayout, CclOperator, CclType, NcclCollectives, Workload};

pub use self::memory::OUT_OF_MEMORY;
use crate::{NCCL, OLD_RCCL, RCCL};

/// The last release whose stock build runs on a virtual GPU. Its kernels and its launches differ much from today's.
const OLD_NCCL: &str = "nccl-2.14.3";

pub fn cases() -> Vec<Case> {
    shared_cases(Ccl::Nccl)
}

pub fn shared_cases(ccl: Ccl) -> Vec<Case> {
    let groups = [start::cases, mismatches::cases, memory::cases, deaths::cases, healthy::cases];
    groups.iter().flat_map(|group| group(ccl)).collect()
}

/// A case with a rank on each of as many `gpus`.
pub fn case(ccl: Ccl, gpus: u32, name: &str, about: &str, workload: impl Into<Workload>) -> Case {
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
        _ => case
            .device(device(DeviceKind::Rocm))
            .toolchains([OLD_RCCL, RCCL])
            // On gfx942 and gfx950 with older firmware or an older HIP, RCCL does not start without this variable.
            .env("HSA_NO_SCRATCH_RECLAIM", 1)
            // Both releases are large downloads.
            .slow(),
    }
}

/// One allreduce that sums `count` ints.
pub fn one_sum(ccl: Ccl, count: u32) -> NcclCollectives {
    NcclCollectives::default()
        .ccl(ccl)
        .collectives(vec![CclCollective::Allreduce])
        .types(vec![CclType::Int32])
        .operators(vec![CclOperator::Sum])
        .layouts(vec![CclLayout::Apart])
        .counts(vec![count])
}

/// The source of a defect that has no report, and shows on every release of `ccl` that runs on a virtual GPU.
fn seen_on_all(ccl: Ccl, explanation: &str) -> String {
    let releases = if ccl == Ccl::Nccl { "from 2.11.4 to 2.29.7" } else { "on 2.13.4 and 2.27.7" };
    format!("seen {releases}: {explanation}")
}

/// Settings that depend on which of the two libraries a case is about.
pub trait OfCcl: Sized {
    /// Changes a case on `ccl`, and leaves its counterpart as it is.
    fn on(self, ccl: Ccl, change: impl FnOnce(Case) -> Case) -> Case;

    /// A toolchain can have both libraries, and the version of one says nothing about the other.
    fn known_in(self, ccl: Ccl, versions: &str, defect: impl Into<Expect>, source: &str) -> Case {
        self.on(ccl, |case| case.known(package(ccl.name(), versions), defect, source))
    }

    /// Leaves a case on NCCL out of the default run, and runs it on [`OLD_NCCL`] too.
    fn on_old_nccl_too(self) -> Case {
        self.on(Ccl::Nccl, |case| case.toolchains([NCCL, OLD_NCCL]).slow())
    }
}

impl OfCcl for Case {
    fn on(self, ccl: Ccl, change: impl FnOnce(Case) -> Case) -> Case {
        if self.stack() == ccl.name() { change(self) } else { self }
    }
}
