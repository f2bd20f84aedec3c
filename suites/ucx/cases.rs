//! UCX by itself, with no MPI above it.

use rankle::prelude::*;
use rankle::workload::UcpLoopback;

const FRAGMENTS: &str = "UCX_RNDV_FRAG_MEM_TYPES";
const FRAGMENTS_REPORT: &str = "https://github.com/openucx/ucx/issues/11854";

pub fn cases() -> Vec<Case> {
    // The report names two cures: fragments on the host, and no CUDA IPC.
    let uncured =
        ucx("1.21").with_env(FRAGMENTS, ".*cuda.*").with_env("UCX_TLS", r"[^^]*\b(cuda_ipc|cuda|all)\b.*");
    // One pool of fragments is 512 MiB, and the report measured about 508 on a GPU.
    let pool =
        Expect::from(Outcome::Leak).found(Found::growth_of(Resource::Device).per_round(500.mib(), 519.mib()));
    vec![
        Case::new("ucx::same_process_fragments", UcpLoopback::default())
            .about("Workers of one process send from device to managed memory, through a new context each round.")
            .ranks(1)
            .device(Device::cuda().count(1))
            .toolchains(["ucx-1.20.1", "ucx-1.21.0", "ucx-1.22.0"])
            .only_on(ucx("1.19.."))
            .env("UCX_TLS", "sm,self,cuda_copy,cuda_ipc")
            .env(FRAGMENTS, "cuda")
            .watch([Resource::Device])
            .control(Twin::default().env(FRAGMENTS, "host"))
            .known(uncured, pool, FRAGMENTS_REPORT)
            .bug(Bug::new(FRAGMENTS_REPORT, "Each context leaks 512 MiB of GPU memory").broken(["ucx-1.21.0"]).fixed(["ucx-1.22.0"])),
    ]
}
