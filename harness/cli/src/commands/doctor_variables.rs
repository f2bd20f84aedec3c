//! `rankle doctor`: settings of GPU IPC that do not exist, or do nothing on the versions found.

use rankle::{Config, Toolchain};
use rankle_toolchain::VersionRange;

use rankle::doctor::{Check, Status, check};

/// Misspelled variables that guides have spread, each with the right name.
const MISNAMED: [(&str, &str); 2] = [
    ("HSA_DISABLE_IPC_MODE_LEGACY", "HSA_ENABLE_IPC_MODE_LEGACY"),
    ("GTL_DIABLE_HSA_IPC_SIGNAL_CACHE", "GTL_DISABLE_HSA_IPC_SIGNAL_CACHE"),
];

const ENABLE_SIGNAL: &str = "GTL_ENABLE_HSA_IPC_SIGNAL_CACHE";
const DISABLE_SIGNAL: &str = "GTL_DISABLE_HSA_IPC_SIGNAL_CACHE";

/// A variable, the package and the versions of it that ignore it, and why.
const IGNORED: [(&str, &str, &str, &str); 10] = [
    (ENABLE_SIGNAL, "cray-gtl", "..8.1.33", "the signal cache came in 8.1.33"),
    (DISABLE_SIGNAL, "cray-gtl", "..8.1.33", "the signal cache came in 8.1.33"),
    (ENABLE_SIGNAL, "cray-gtl", "8.1.33..9.1", "before 9.1, set GTL_DISABLE_HSA_IPC_SIGNAL_CACHE=0"),
    (DISABLE_SIGNAL, "cray-gtl", "9.1..", "from 9.1, set GTL_ENABLE_HSA_IPC_SIGNAL_CACHE=1"),
    (ENABLE_SIGNAL, "rocm", "..6.4", "the signal came in 6.4"),
    (DISABLE_SIGNAL, "rocm", "..6.4", "the signal came in 6.4"),
    ("HSA_ENABLE_IPC_MODE_LEGACY", "rocm", "..6.3", "before 6.3 the mode is always legacy"),
    ("UCX_ROCM_IPC_CACHE_IPC_HANDLES", "ucx", "..1.19", "it came in 1.19"),
    ("UCX_CUDA_IPC_CACHE_MAX_REGIONS", "ucx", "..1.21", "it came in 1.21"),
    ("UCX_CUDA_IPC_CACHE_MAX_SIZE", "ucx", "..1.21", "it came in 1.21"),
];

fn is_set(name: &str, config: &Config) -> bool {
    std::env::var_os(name).is_some() || config.env.contains_key(name)
}

/// Warns of misspelled variables in the environment and the settings.
pub(super) fn misnamed(config: &Config) -> impl Iterator<Item = Check> {
    let found = MISNAMED.into_iter().filter(|(name, _)| is_set(name, config));
    found.map(|(name, meant)| warning(name, format!("no such variable exists; the nearest is {meant}")))
}

/// Warns of misspelled variables that `toolchain` sets, and of variables that its versions ignore.
pub(super) fn on_toolchain(toolchain: &Toolchain, config: &Config) -> Vec<Check> {
    let own =
        MISNAMED.into_iter().filter(|(name, _)| toolchain.env.contains_key(*name) && !is_set(name, config));
    let own = own.map(|(name, meant)| {
        warning(
            name,
            format!("{} sets it, but no such variable exists; the nearest is {meant}", toolchain.name),
        )
    });
    let idle = IGNORED.into_iter().filter_map(|(name, package, range, why)| {
        let (version, range) = (&toolchain.package(package)?.version, range.parse::<VersionRange>().ok()?);
        let applies = (is_set(name, config) || toolchain.env.contains_key(name)) && range.contains(version);
        applies.then(|| {
            warning(
                name,
                format!("it does nothing on {}, which has {package} {version}: {why}", toolchain.name),
            )
        })
    });
    own.chain(idle).collect()
}

fn warning(name: &str, detail: String) -> Check {
    check(format!("variable {name}"), Status::Warning, detail)
}
