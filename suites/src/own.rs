//! The user's own cases, beside the catalogue.

use std::cell::LazyCell;
use std::collections::HashSet;

use rankle::{Case, Config, DeviceKind, Error, Result, Toolchain};
use rankle_toolchain::{Located, SYSTEM, locate};

/// The catalogue, and the user's case files.
pub fn all_cases(config: &Config) -> Result<Vec<Case>> {
    let mut cases = crate::catalogue();
    let built_in = HashSet::<String>::from_iter(cases.iter().map(Case::label));
    // Looking at the system runs its programs, so that is done once.
    let system = LazyCell::new(|| system(config));
    for (file, mut case) in Case::load_all(config)? {
        if built_in.contains(&case.label()) {
            return Err(Error::Case(format!(
                "{file:?} is called {:?}, as a case of the catalogue is",
                case.label()
            )));
        }
        if case.toolchains.is_empty() {
            case.toolchains.push(choose(&case, system.as_ref()));
        }
        cases.push(case);
    }
    Ok(cases)
}

/// A case file that names no toolchain gets the one that `exec` would take.
pub fn with_toolchain(mut case: Case, config: &Config) -> Case {
    if case.toolchains.is_empty() {
        case.toolchains.push(default_toolchain(&case, config));
    }
    case
}

/// The system's stack if that serves, or else a pinned one.
pub fn default_toolchain(case: &Case, config: &Config) -> String {
    choose(case, system(config).as_ref())
}

fn system(config: &Config) -> Option<Toolchain> {
    if let Ok(Located::Ready(system)) = locate(SYSTEM, config) { Some(system) } else { None }
}

fn choose(case: &Case, system: Option<&Toolchain>) -> String {
    let device = case.device.as_ref().map(|device| device.kind);
    let serves =
        |system: &Toolchain| system.mpi.is_some() || device == Some(DeviceKind::Ascend) && system.has_cann();
    let name = match device {
        // No toolchain that rankle installs has the profiler.
        _ if case.profile.is_some() => SYSTEM,
        _ if system.is_some_and(serves) => SYSTEM,
        Some(DeviceKind::Cuda) => crate::CUDA_OPENMPI,
        Some(DeviceKind::Rocm) => crate::ROCM_OPENMPI,
        _ => crate::OPENMPI,
    };
    name.into()
}
