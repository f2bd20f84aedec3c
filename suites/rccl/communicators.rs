//! One communicator after another, each of which must give back what it took.

use rankle::prelude::*;
use rankle::workload::{Ccl, GPU_VARIABLE, NcclCommunicators};

use crate::nccl::{OfCcl, case};
use crate::rocm::{LEGACY, with_known_exports};
use crate::{OLD_RCCL, RCCL, reported};

/// Both releases on AMD's real runtime.
const OLD_RCCL_ON_ROCM: &str = "rccl-2.13.4+hip-5.7.1";
const RCCL_ON_ROCM: &str = "rccl-2.27.7+hip-7.2.4";

pub fn cases() -> Vec<Case> {
    let destroyed = || {
        watched("create_and_destroy", "Communicators are formed and destroyed.", communicators())
            // The control forms its communicators too, but shares no device memory between the ranks.
            .control(Twin::running(communicators()).env("NCCL_P2P_DISABLE", 1))
            .known(
                package("hip", "5.7"),
                growth_of(Resource::Device),
                "seen on HIP 5.7.1: hipIpcCloseMemHandle passes null to hsa_amd_ipc_memory_detach, and returns success",
            )
    };
    let about = "The same in the legacy IPC mode, which must not leak.";
    vec![
        with_known_exports(destroyed(), &any_stack(), &growth_of(Resource::Device)).toolchains([
            OLD_RCCL,
            RCCL,
            OLD_RCCL_ON_ROCM,
            RCCL_ON_ROCM,
        ]),
        destroyed().variant("legacy").about(about).env(LEGACY, 1).toolchains([RCCL_ON_ROCM]),
        aborted(),
        failed(),
    ]
}

fn communicators() -> NcclCommunicators {
    NcclCommunicators::default().ccl(Ccl::Rccl)
}

/// The heap is left out, since it takes more rounds than these to level off.
fn watched(name: &str, about: &str, workload: NcclCommunicators) -> Case {
    case(Ccl::Rccl, 2, name, about, workload).watch([Resource::Device, Resource::Fds, Resource::Threads])
}

fn growth_of(resource: Resource) -> Expect {
    Expect::from(Outcome::Leak).found(Found::growth_of(resource))
}

fn aborted() -> Case {
    watched("create_and_abort", "Communicators are formed and aborted.", communicators().abort(true))
        // Some releases of HIP leak whatever the ranks share, which is the matter of `create_and_destroy`.
        .env("NCCL_P2P_DISABLE", 1)
        .control(Twin::running(communicators()))
        .known_in(
            Ccl::Rccl,
            "..2.14",
            growth_of(Resource::Device).found(Found::growth_of(Resource::Threads)),
            "seen on 2.13.4: until ROCm 5.5, ncclCommAbort only sets a flag, and its call of commDestroy is commented out",
        )
}

fn failed() -> Case {
    watched("failed_creation", "No communicator forms, since rank 1 takes the GPU of rank 0.", communicators())
        // As in `create_and_abort`, since the control forms its communicators.
        .env("NCCL_P2P_DISABLE", 1)
        .inject(Fault::on_rank(1).env(GPU_VARIABLE, "0").invalid_use())
        .expect(reported().error("ncclInvalidUsage"))
        .known_in(
            Ccl::Rccl,
            "2.13",
            growth_of(Resource::Fds).error("ncclInvalidUsage"),
            "seen on 2.13.4: a communicator that does not form is never freed",
        )
        .known_in(
            Ccl::Rccl,
            "2.27",
            growth_of(Resource::Device).found(Found::growth_of(Resource::Fds)).error("ncclInvalidUsage"),
            "seen on 2.27.7: a communicator that does not form is never freed, and has 32.5 MiB on its GPU by then",
        )
}
