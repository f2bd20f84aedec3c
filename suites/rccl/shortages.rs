//! One rank's device memory runs out while a communicator forms, or `/dev/shm` does.

use rankle::prelude::*;
use rankle::workload::{Ccl, CclCollective, NcclAllreduce};

use crate::nccl::{OUT_OF_MEMORY, OfCcl, case, one_sum};
use crate::reported;

const RCCL: Ccl = Ccl::Rccl;
const BUS_ERROR_REPORT: &str = "https://github.com/NVIDIA/nccl/issues/983";

pub fn cases() -> Vec<Case> {
    vec![peer_out_of_memory(), connection_buffer(), proxy_buffer(), small_shm()]
}

/// A case in which the `nth` allocation of rank 0 through `hipExtMallocWithFlags` fails. RCCL 2.27 takes all its
/// device memory that way. 2.13 takes a probe, four buffers for connections, and then one for its proxy.
fn failing(name: &str, about: &str, nth: u64) -> Case {
    let workload = one_sum(RCCL, 1024).collectives(vec![CclCollective::SendRecv]);
    case(RCCL, 2, name, about, workload)
        // The number of buffers depends on that of channels.
        .env("NCCL_MIN_NCHANNELS", 2)
        .env("NCCL_MAX_NCHANNELS", 2)
        .inject(Fault::on_rank(0).at(Call::HipExtMallocWithFlags).nth(nth).fail(OUT_OF_MEMORY))
}

fn peer_out_of_memory() -> Case {
    failing("peer_out_of_memory", "Rank 0 runs out of memory and exits, which rank 1 must learn.", 2)
        .expect(reported())
        .known_in(
            RCCL,
            "..",
            Expect::from(Outcome::Hang).found_on(1, Found::waiting_in(Call::NcclCommInitRank)),
            "seen on 2.13.4 and 2.27.7: a rank waits for its peer's connection with no time-out",
        )
        .sleeps()
}

/// Rank 0 must blame its own GPU, and at once.
fn nth_allocation(nth: u64) -> Case {
    let about = format!("Rank 0's allocation number {nth} through hipExtMallocWithFlags fails.");
    failing("nth_allocation", &about, nth).variant(&nth.to_string()).decided_by([0]).expect(
        reported().found(Found::error_from(Call::NcclCommInitRank).returning("ncclUnhandledCudaError")),
    )
}

fn connection_buffer() -> Case {
    nth_allocation(4).known_in(
        RCCL,
        "2.13",
        reported().error("ncclRemoteError").log(r"Proxy Call to rank 0 failed \(Setup\)"),
        "seen on 2.13.4: when the rank's own proxy runs out of memory, the error blames a peer",
    )
}

fn proxy_buffer() -> Case {
    nth_allocation(6).known_in(
        RCCL,
        "2.13",
        reported().found(Found::error_from(Call::NcclGroupEnd).returning("ncclRemoteError")),
        "seen on 2.13.4: the proxy only warns and closes its socket, to which the first send then writes; \
         that kills a program which does not ignore SIGPIPE",
    )
}

fn small_shm() -> Case {
    case(RCCL, 2, "small_shm", "/dev/shm has 64 KiB.", NcclAllreduce::default().ccl(RCCL))
        .inject(Fault::on_all_ranks().small_shm(64.kib()))
        .watch([Resource::Shm])
        .expect(reported().error("ncclSystemError").log("NCCL WARN .*failed to extend /dev/shm/nccl-"))
        .known_in(
            RCCL,
            "2.12..2.19",
            Expect::from(Outcome::Crash).found(Found::signal("SIGBUS")),
            BUS_ERROR_REPORT,
        )
        .known_in(
            RCCL,
            "2.19..",
            Expect::from(Outcome::Leak).found(FindingKind::Leftovers).error("ncclSystemError"),
            "seen on 2.27.7: the error is reported, but the file that could not be extended stays",
        )
}
