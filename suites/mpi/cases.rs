//! MPI on host memory.

mod collectives;
mod deaths;
mod environment;
mod links;
mod messages;
mod nodes;
mod objects;
mod windows;

use rankle::prelude::*;
use rankle::workload::Workload;

use crate::{MPICH, OPENMPI, reported};

/// The patience of these cases is short: calls on a few ranks of one machine take milliseconds, and no MPI has a
/// time-out of its own.
const PATIENCE: Duration = Duration::from_secs(3);

/// The source for an erroneous program that an MPI may leave undetected, and that all do.
const UNDETECTED: &str = "the MPI standard calls this erroneous, but does not ask that it be detected";

pub fn cases() -> Vec<Case> {
    [
        messages::cases(),
        collectives::cases(),
        windows::cases(),
        deaths::cases(),
        environment::cases(),
        links::cases(),
        nodes::cases(),
        objects::cases(),
    ]
    .concat()
}

/// A case for both families of MPI.
fn case(name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    Case::new(format!("mpi::{name}"), workload).about(about).toolchains([OPENMPI, MPICH]).patience(PATIENCE)
}

/// A case that rests on Open MPI's own settings.
fn openmpi_case(name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    case(name, about, workload).toolchains([OPENMPI]).only_on(openmpi(".."))
}
