//! The user's own cases, beside the catalogue.

use rankle::{Case, Config, DeviceKind, Error, Result, Toolchain};
use rankle_toolchain::{Located, SYSTEM, locate};

/// The catalogue, and the user's case files.
pub fn all_cases(config: &Config) -> Result<Vec<Case>> {
    let mut cases = crate::catalogue();
    for (file, case) in Case::load_all(config)? {
        if cases.iter().any(|other| other.label() == case.label()) {
            return Err(Error::Case(format!(
                "{file:?} is called {:?}, as a case of the catalogue is",
                case.label()
            )));
        }
        cases.push(with_toolchain(case, config)?);
    }
    Ok(cases)
}

/// A case file that names no toolchain gets the one that `exec` would take.
pub fn with_toolchain(mut case: Case, config: &Config) -> Result<Case> {
    if case.toolchains.is_empty() {
        case.toolchains.push(default_toolchain(&case, config)?);
    }
    Ok(case)
}

/// The system's stack if that serves, or else a pinned one.
pub fn default_toolchain(case: &Case, config: &Config) -> Result<String> {
    let device = case.device.as_ref().map(|device| device.kind);
    let serves =
        |system: &Toolchain| system.mpi.is_some() || device == Some(DeviceKind::Ascend) && system.has_cann();
    let name = match device {
        // No toolchain that rankle installs has the profiler.
        _ if case.profile.is_some() => SYSTEM,
        _ if matches!(locate(SYSTEM, config)?, Located::Ready(system) if serves(&system)) => SYSTEM,
        Some(DeviceKind::Cuda) => crate::CUDA_OPENMPI,
        Some(DeviceKind::Rocm) => crate::ROCM_OPENMPI,
        _ => crate::OPENMPI,
    };
    Ok(name.into())
}
