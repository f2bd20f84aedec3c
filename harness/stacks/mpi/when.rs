//! Shorthands for conditions on an MPI's version.

use super::{When, package};

/// Open MPI within `range`.
#[track_caller]
pub fn openmpi(range: &str) -> When {
    package("openmpi", range)
}

/// MPICH within `range`.
#[track_caller]
pub fn mpich(range: &str) -> When {
    package("mpich", range)
}
