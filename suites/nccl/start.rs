//! A bad set-up, which must keep the communicator from forming.

use rankle::prelude::*;
use rankle::workload::{Ccl, GPU_VARIABLE, NcclAllreduce, NcclUniqueId};

use super::{OfCcl, case, seen_on_all};
use crate::reported;

const PORT: u16 = 28_900;
const RANK_COUNTS_DIFFER: &str = "NCCL WARN Bootstrap Root : mismatch in (rank count|info) from procs";

pub fn cases(ccl: Ccl) -> Vec<Case> {
    let pair = |name, about| case(ccl, 2, name, about, NcclAllreduce::default().ccl(ccl));
    let about = "The bootstrap is told to use an interface that does not exist.";
    let mut missing_interface = case(ccl, 1, "missing_interface", about, NcclUniqueId::default().ccl(ccl))
        .inject(Fault::on_all_ranks().missing_interface("NCCL_SOCKET_IFNAME").invalid_use())
        .expect(reported().log("NCCL WARN Bootstrap ?: no socket interface found"));
    // NCCL is known to get this far with no driver.
    missing_interface.device.take_if(|_| ccl == Ccl::Nccl);
    vec![
        missing_interface,
        pair("occupied_port", "The port on which the root is to listen is taken.")
            .env("NCCL_COMM_ID", format!("127.0.0.1:{PORT}"))
            // These releases find no interface for an IPv4 address on loopback: NVIDIA/nccl#2047.
            .on(Ccl::Nccl, |it| {
                it.env_on(package("nccl", "2.29.2..2.30.3"), [("NCCL_COMM_ID", &*format!("[::1]:{PORT}"))])
            })
            .inject(Fault::on_rank(0).occupy_port(PORT))
            .decided_by([0])
            .expect(
                reported()
                    .error_on(0, "ncclSystemError")
                    .log_on(0, "NCCL WARN Call to bind failed ?: Address already in use"),
            ),
        pair("mismatched_rank_count", "Rank 1 says that there are 3 ranks, and rank 0 that there are 2.")
            .inject(Fault::on_rank(1).at(Call::NcclCommInitRank).count_by(1).invalid_use())
            .expect(reported().log(RANK_COUNTS_DIFFER))
            .known_in(
                ccl,
                "2.11..2.31",
                Expect::from(Outcome::Hang).log_on(0, RANK_COUNTS_DIFFER),
                &seen_on_all(ccl, "up to NCCL 2.30.7 the root's thread warns and ends, and tells no rank"),
            )
            .sleeps()
            .slow(),
        pair("duplicate_gpu", "Rank 1 takes the GPU of rank 0.")
            .inject(Fault::on_rank(1).env(GPU_VARIABLE, "0").invalid_use())
            .expect(
                reported()
                    .error("ncclInvalidUsage")
                    .log("NCCL WARN (Duplicate GPU detected|Multiple Ranks are using the same GPU)"),
            ),
    ]
}
