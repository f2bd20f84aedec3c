//! RCCL: the cases that it shares with NCCL, and those about defects of its own.

mod communicators;
mod shortages;

use rankle::prelude::*;
use rankle::workload::Ccl;

use crate::nccl::{OfCcl, case, one_sum, shared_cases};

pub fn cases() -> Vec<Case> {
    [shared_cases(Ccl::Rccl), shortages::cases(), communicators::cases(), vec![ll128_partial_store()]]
        .concat()
}

fn ll128_partial_store() -> Case {
    const EXPLANATION: &str = "seen on 2.13.4, and in the source from 2.12.12 to 2.21.5: where storeRegs of \
        prims_ll128.h stores fewer than 16 bytes, it indexes 32-bit words as if they were 64-bit ones";
    let about = "The protocol LL128 sums 261 ints, which end in the middle of its last store.";
    case(Ccl::Rccl, 2, "ll128_partial_store", about, one_sum(Ccl::Rccl, 261))
        .env("NCCL_ALGO", "Ring")
        .env("NCCL_PROTO", "LL128")
        // By itself, RCCL takes LL128 only on a few servers that it knows.
        .env("RCCL_LL128_FORCE_ENABLE", 1)
        .control(Twin::running(one_sum(Ccl::Rccl, 260)))
        .known_in(
            Ccl::Rccl,
            "2.12..=2.21",
            Expect::from(Outcome::Corruption).finding(r"1 of 261 elements are wrong; \[260\]"),
            EXPLANATION,
        )
}
