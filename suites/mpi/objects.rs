//! Objects that are created and freed in a loop, or never freed.

use rankle::prelude::*;
use rankle::workload::{Churn, Hoard, Object};

use super::nodes::leaks_across_nodes;
use super::{case, reported};

pub fn cases() -> Vec<Case> {
    let churn = |name: &str, about: &str, object| {
        case(name, about, Churn::of(object))
            .watch(Resource::OF_PROCESS)
            .no_control("the loop itself is the trigger")
    };
    vec![
        leaks_across_nodes(churn(
            "communicator_loop",
            "400 communicators are duplicated, used and freed in turn.",
            Object::Communicator,
        )),
        leaks_across_nodes(churn("window_loop", "400 windows are created, used and freed in turn.", Object::Window)),
        churn("datatype_loop", "400 datatypes are committed, used and freed in turn.", Object::Datatype),
        churn(
            "request_loop",
            "400 pairs of persistent requests are created, started and freed in turn.",
            Object::Request,
        ),
        case(
            "communicator_exhaustion",
            "Each rank holds 2,100 communicators, more than MPICH has ids for.",
            Hoard::default().communicators(2100),
        )
        .control(Twin::running(Hoard::default()))
        .expect([Outcome::Clean, Outcome::Reported]),
        case(
            "memory_exhaustion",
            "Rank 1 asks MPI_Alloc_mem for more than the address space.",
            Hoard::default(),
        )
        .inject(Fault::on_rank(1).at(Call::MpiAllocMem).size((1 << 32).gib()).invalid_use())
        .expect(reported().error_on(1, "MPI_ERR_NO_MEM"))
        .known(
            mpich("4.0.2..=5.0.2"),
            Expect::from(Outcome::Crash).found_on(1, Found::signal("SIGSEGV")),
            "seen on 4.0.2, 4.2.1, 4.3.2 and 5.0.2: MPI_Alloc_mem returns success, and an address just past null",
        ),
    ]
}
