//! Collectives with no fault, over each transport.

use rankle::Evidence;
use rankle::prelude::*;
use rankle::workload::{Ccl, NcclCollectives};

use super::{OfCcl, case};

pub fn cases(ccl: Ccl) -> Vec<Case> {
    let over = |variant, transport, seed, switched_off: &[&str]| {
        let about =
            format!("Each collective runs twice over {transport}, with types and operators drawn by a seed.");
        let workload = NcclCollectives::default().ccl(ccl).counts(vec![7, 1021, 16_411]).sample(2).seed(seed);
        let case = case(ccl, 2, "collectives", &about, workload)
            .variant(variant)
            .env("NCCL_DEBUG", "INFO")
            .env("NCCL_DEBUG_SUBSYS", "P2P,SHM,NET");
        switched_off.iter().fold(case, |case, name| case.env(&format!("NCCL_{name}_DISABLE"), 1))
    };
    let via = |transport: &str| Expect::from(Outcome::Clean).log(&format!("NCCL INFO .* via {transport}"));
    vec![
        // Not all real GPUs can reach each other.
        over("p2p", "P2P", 1, &[]).expect_on(any_stack().on(Evidence::Virtual), via("P2P")),
        over("shm", "shared memory", 2, &["P2P"]).expect(via("(SHM|direct shared memory)")).slow(),
        over("socket", "sockets", 3, &["P2P", "SHM", "IB"]).expect(via("NET/Socket")).on_old_nccl_too(),
    ]
}
