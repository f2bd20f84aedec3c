//! Choosing cases from the catalogue and from the user's files.

use anyhow::bail;
use rankle::{Case, Config, DeviceKind, Toolchain};
use rankle_protocol::names::UnknownName;
use rankle_toolchain::{Located, SYSTEM, locate};

#[derive(clap::Args)]
pub struct Selection {
    /// Part of a case's name, or of name/variant [default: every case]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Take each filter as a whole name, or name/variant
    #[arg(long)]
    exact: bool,
    /// Use this toolchain in place of each case's own
    #[arg(long = "toolchain", value_name = "T")]
    pub toolchains: Vec<String>,
}

impl Selection {
    /// The cases that match. Slow ones are among them only if a filter has their whole name, or `with_slow`.
    pub fn cases(&self, with_slow: bool) -> anyhow::Result<Vec<Case>> {
        let mut cases = all_cases(&Config::load()?)?;
        let names = |filter: &str, case: &Case| {
            [case.name.clone(), case.label(), format!("{}/{}", case.name, case.variant)]
                .iter()
                .any(|name| name == filter)
        };
        let matches =
            |filter: &str, case: &Case| names(filter, case) || !self.exact && case.label().contains(filter);
        if let Some(filter) =
            self.filters.iter().find(|filter| !cases.iter().any(|case| matches(filter, case)))
        {
            let short = |case: &Case| case.name.rsplit("::").next().map(String::from);
            let names = cases.iter().flat_map(|case| [case.name.clone(), case.label()]);
            let names: Vec<_> = names.chain(cases.iter().filter(|_| !self.exact).filter_map(short)).collect();
            return Err(UnknownName::new("case", filter, names.iter().map(String::as_str)).into());
        }
        let only_slow = |filter: &str| cases.iter().all(|case| case.slow || !matches(filter, case));
        let wanted: Vec<_> =
            self.filters.iter().map(|filter| (filter, with_slow || only_slow(filter))).collect();
        cases.retain(|case| {
            let chosen = |(filter, slow): &(&String, bool)| {
                names(filter, case) || matches(filter, case) && (*slow || !case.slow)
            };
            if wanted.is_empty() { with_slow || !case.slow } else { wanted.iter().any(chosen) }
        });
        Ok(cases)
    }
}

/// The catalogue, and the user's case files.
fn all_cases(config: &Config) -> anyhow::Result<Vec<Case>> {
    let mut cases = rankle_suites::catalogue();
    for (file, case) in Case::load_all(config)? {
        if cases.iter().any(|other| other.label() == case.label()) {
            bail!("{file:?} is called {:?}, as a case of the catalogue is", case.label());
        }
        cases.push(with_toolchain(case, config)?);
    }
    Ok(cases)
}

/// The case in the file `name`, or the one that is called that.
pub fn one_case(name: &str, config: &Config) -> anyhow::Result<Case> {
    if name.ends_with(".toml") {
        return with_toolchain(Case::load(name)?, config);
    }
    let selection = Selection { filters: vec![name.to_owned()], exact: false, toolchains: Vec::new() };
    let mut cases = selection.cases(true)?;
    if cases.iter().any(|case| case.label() == name) {
        cases.retain(|case| case.label() == name);
    }
    match <[Case; 1]>::try_from(cases) {
        Ok([case]) => Ok(case),
        Err(several) => {
            let labels = Vec::from_iter(several.iter().take(12).map(Case::label)).join(", ");
            bail!("{name:?} matches {} cases; name one, such as {labels}", several.len())
        }
    }
}

/// A case file that names no toolchain gets the one that `exec` would take.
pub fn with_toolchain(mut case: Case, config: &Config) -> anyhow::Result<Case> {
    if case.toolchains.is_empty() {
        case.toolchains.push(default_toolchain(&case, config)?);
    }
    Ok(case)
}

/// The system's stack if that serves, or else a pinned one.
pub fn default_toolchain(case: &Case, config: &Config) -> rankle::Result<String> {
    let device = case.device.as_ref().map(|device| device.kind);
    let serves =
        |system: &Toolchain| system.mpi.is_some() || device == Some(DeviceKind::Ascend) && system.has_cann();
    let name = match device {
        // No toolchain that rankle installs has the profiler.
        _ if case.profile.is_some() => SYSTEM,
        _ if matches!(locate(SYSTEM, config)?, Located::Ready(system) if serves(&system)) => SYSTEM,
        Some(DeviceKind::Cuda) => rankle_suites::CUDA_OPENMPI,
        Some(DeviceKind::Rocm) => rankle_suites::ROCM_OPENMPI,
        _ => rankle_suites::OPENMPI,
    };
    Ok(name.into())
}
