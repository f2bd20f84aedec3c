//! The user's own cases, beside the catalogue.

use std::cell::LazyCell;
use std::collections::HashSet;

use rankle::workload::Workload;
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
            case.without_mpi |= case.needs_no_mpi(config);
            case.toolchains.push(choose(&case, system.as_ref(), config));
        }
        cases.push(case);
    }
    Ok(cases)
}

/// A case file that names no toolchain gets the one that `exec` would take.
pub fn with_toolchain(mut case: Case, config: &Config) -> Case {
    if case.toolchains.is_empty() {
        case.without_mpi |= case.needs_no_mpi(config);
        case.toolchains.push(default_toolchain(&case, config));
    }
    case
}

/// The system if it has what the case needs, which may be nothing, or else a pinned stack.
pub fn default_toolchain(case: &Case, config: &Config) -> String {
    choose(case, system(config).as_ref(), config)
}

fn system(config: &Config) -> Option<Toolchain> {
    if let Ok(Located::Ready(system)) = locate(SYSTEM, config) { Some(system) } else { None }
}

fn choose(case: &Case, system: Option<&Toolchain>, config: &Config) -> String {
    let device = case.device.as_ref().map(|device| device.kind);
    let serves =
        |system: &Toolchain| system.mpi.is_some() || device == Some(DeviceKind::Ascend) && system.has_cann();
    let name = match device {
        // No toolchain that rankle installs has the profiler.
        _ if case.profile.is_some() => SYSTEM,
        _ if system.is_some_and(serves) => SYSTEM,
        _ if system.is_some_and(|system| needs_nothing_more(case, system, config)) => SYSTEM,
        Some(DeviceKind::Cuda) => crate::CUDA_OPENMPI,
        Some(DeviceKind::Rocm) => crate::ROCM_OPENMPI,
        _ => crate::OPENMPI,
    };
    name.into()
}

/// Whether `case` can do without an MPI's library and launcher, and without the HIP headers that come with one.
fn needs_nothing_more(case: &Case, system: &Toolchain, config: &Config) -> bool {
    let is_compiled = matches!(&case.workload, Workload::Program(program) if program.is_source());
    let has_rocm = case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Rocm);
    let lacks_hip = is_compiled && has_rocm && system.package("hip").is_none();
    let needs_launcher =
        !config.hosts.is_empty() || config.launcher.as_ref().is_some_and(|it| it != "direct");
    !lacks_hip && !needs_launcher && case.only_on.is_empty() && case.needs_no_mpi(config)
}
