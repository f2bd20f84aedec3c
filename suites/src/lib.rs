//! The catalogue. `rankle run` links it, and nextest runs it as tests.
//!
//! Each stack has a folder beside `src`, whose `cases.rs` has a `pub fn cases() -> Vec<Case>`. The build script finds
//! those. This folder has only what several of them share.

mod ascend;
mod ipc;
mod public;

include!(concat!(env!("OUT_DIR"), "/suites.rs"));

use std::collections::HashSet;

pub use rankle::default_toolchains::{CUDA_OPENMPI, OPENMPI, ROCM_OPENMPI};
use rankle::{Case, Config, Error, Expect, Outcome, Result};

/// The MPICH that cases run on unless another toolchain is named.
pub const MPICH: &str = "mpich-5.0.2";
/// The MPICH in the image of [`ROCM_OPENMPI`].
pub const ROCM_MPICH: &str = "trixie-mpich";
/// The NCCL that cases run on unless another toolchain is named.
pub const NCCL: &str = "nccl-2.30.7";

/// Makes Open MPI send through UCX, also on a machine with no fast network.
pub const OVER_UCX: [(&str, &str); 3] =
    [("OMPI_MCA_pml", "ucx"), ("OMPI_MCA_pml_ucx_tls", "any"), ("OMPI_MCA_pml_ucx_devices", "any")];

/// These suites come first, in this order. Any other follows them, by its name.
const FIRST: [&str; 10] =
    ["mpi", "openshmem", "cuda", "rocm", "cray", "ucx", "nccl", "rccl", "libcost", "memfabric"];

/// Every case.
pub fn catalogue() -> Vec<Case> {
    let mut cases = Vec::from_iter(SUITES.iter().flat_map(|suite| suite()).chain(public::cases()));
    cases.sort_by_cached_key(|case| {
        (FIRST.iter().take_while(|first| **first != case.stack()).count(), case.stack().to_owned())
    });
    cases
}

/// The catalogue, and then the user's case files.
pub fn all_cases(config: &Config) -> Result<Vec<Case>> {
    let mut cases = catalogue();
    let built_in = HashSet::<String>::from_iter(cases.iter().map(Case::label));
    for (file, case) in Case::load_all(config)? {
        if built_in.contains(&case.label()) {
            let label = case.label();
            return Err(Error::Case(format!(
                "{file:?} defines {label:?}, which is already in the catalogue"
            )));
        }
        cases.push(case);
    }
    Case::choose_toolchains(&mut cases[built_in.len()..], config);
    Ok(cases)
}

fn reported() -> Expect {
    Outcome::Reported.into()
}
