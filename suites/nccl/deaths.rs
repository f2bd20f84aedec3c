//! A peer that dies. The rank that is left aborts the communicator, as a framework's watchdog does.

use rankle::prelude::*;
use rankle::workload::{Ccl, CclWait};

use super::{OfCcl, case, one_sum};

pub fn cases(ccl: Ccl) -> Vec<Case> {
    let killed = |variant, about: &str, fault| {
        case(ccl, 2, "killed_peer", about, one_sum(ccl, 1024).rounds(2).wait(CclWait::Watchdog))
            .variant(variant)
            .inject(fault)
            .patience(Duration::from_secs(30))
            // Through shared memory, nothing tells the library that its peer has gone.
            .expect([Outcome::Clean, Outcome::Reported])
            .slow()
    };
    let waiting = |variant, protocol| {
        let about =
            format!("Rank 1 is killed, and rank 0 aborts while its kernel waits in the protocol {protocol}.");
        killed(variant, &about, Fault::on_rank(1).at(Call::NcclAllReduce).nth(2).kill())
            .env("NCCL_PROTO", protocol)
    };
    let about = "Rank 1 is killed when all sums are done, and rank 0 aborts.";
    vec![
        killed("idle", about, Fault::on_rank(1).at(Call::NcclCommAbort).kill()),
        waiting("ll", "LL").on_old_nccl_too(),
        waiting("simple", "Simple"),
    ]
}
