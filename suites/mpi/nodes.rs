//! What shows only when ranks are on several nodes.

use rankle::prelude::*;
use rankle::workload::{Churn, Object};

use super::openmpi_case;

pub fn cases() -> Vec<Case> {
    let about = "400 communicators that span two hosts are duplicated, used and freed in turn.";
    let case = openmpi_case("communicator_loop", about, Churn::of(Object::Communicator))
        .variant("two_hosts")
        .virtual_hosts(2)
        .watch([Resource::Heap])
        .control(Twin::default().env("OMPI_MCA_coll", "^han"));
    vec![leaks_across_nodes(case)]
}

/// Marks as known that Open MPI's hierarchical collectives keep memory of each communicator that spans nodes.
pub fn leaks_across_nodes(case: Case) -> Case {
    case.known(
        openmpi("5.0..=5.0.11").with_note("nodes", ".*").unless_env("OMPI_MCA_coll", r"\^.*han.*"),
        Expect::from(Outcome::Leak).found(Found::growth_of(Resource::Heap)),
        "seen on 5.0.11, on two nodes and not on one; OMPI_MCA_coll=^han stops it",
    )
}
