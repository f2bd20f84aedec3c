//! Ranks on two hosts, whose link breaks while a message crosses it.

use rankle::prelude::*;
use rankle::workload::PointToPoint;

use super::{case, reported};
use crate::{MPICH, OPENMPI};

/// The patience of these cases, which exceeds the time after which the hosts' TCP gives up on a peer.
const PATIENCE: Duration = Duration::from_secs(10);
/// 16 MiB, far more than a socket's buffer takes, so that the sender is still writing when its TCP gives up.
const LARGE: u32 = 4 << 20;
/// 256 KiB, which the buffer takes whole.
const SMALL: u32 = 64 << 10;
const NETMOD: &str = "MPIR_CVAR_CH4_NETMOD";

pub fn cases() -> Vec<Case> {
    let link = Fault::on_rank(1);
    let cut = |about, count| broken("cut_link", about, count, link.cut_link(128.kib()));
    vec![
        cut("Rank 1's interface goes down in the middle of a message from another host.", LARGE).slow(),
        cut("The same, with a message that the sender has already handed to its kernel.", SMALL)
            .variant("buffered")
            .toolchains([OPENMPI])
            .only_on(openmpi(".."))
            .known(
                openmpi("5.0..=5.0.11"),
                receiver_waits().log("readv failed"),
                "seen on 5.0.11, which ends the job when a write fails, but only logs a read that does",
            )
            .slow(),
        cut("The same, with MPICH on libfabric.", LARGE)
            .variant("ofi")
            .toolchains([MPICH])
            .only_on(mpich("5.0.."))
            .env(NETMOD, "ofi")
            .slow(),
        broken(
            "black_holed_link",
            "In the middle of a message from another host, rank 1's link begins to lose every packet.",
            LARGE,
            link.black_hole_link(128.kib()),
        )
        .slow(),
    ]
}

/// Once the kernel has given the connection up, the stack must say so and not wait for ever.
fn broken(name: &str, about: &str, count: u32, fault: Fault) -> Case {
    case(name, about, PointToPoint::default().count(count))
        .patience(PATIENCE)
        .inject(fault)
        .expect(reported())
        .known(
            mpich("4.3..=5.0.2").and(ucx("..")).unless_env(NETMOD, "ofi"),
            receiver_waits(),
            "seen on 4.3.2 and 5.0.2; with UCX_LOG_LEVEL=diag, UCX says that no error callback is installed",
        )
        .known(
            openmpi("4.1"),
            receiver_waits().log("(readv|writev) failed"),
            "seen on 4.1.6, which logs that the connection timed out, and goes on waiting",
        )
}

fn receiver_waits() -> Expect {
    Expect::from(Outcome::Hang).found_on(1, Found::waiting_in(Call::MpiRecv))
}
