//! `rankle doctor`: variables that do not exist, or that do nothing on the versions found.

use rankle::{Config, Stack, Toolchain};

use rankle::doctor::{Check, Status, check};

fn is_set(name: &str, config: &Config) -> bool {
    std::env::var_os(name).is_some() || config.env.contains_key(name)
}

/// Each name that does not exist, and the one that is meant.
fn misnamed_variables(config: &Config) -> impl Iterator<Item = (&String, &String)> {
    Stack::built_in().iter().chain(&config.stacks).flat_map(|stack| &stack.misnamed_variables)
}

/// Warns of misspelled variables in the environment and the settings.
pub(super) fn misnamed(config: &Config) -> impl Iterator<Item = Check> {
    let found = misnamed_variables(config).filter(|(name, _)| is_set(name, config));
    found.map(|(name, meant)| warning(name, format!("no such variable exists; the nearest is {meant}")))
}

/// Warns of misspelled variables that `toolchain` sets, and of variables that its versions ignore.
pub(super) fn on_toolchain(toolchain: &Toolchain, config: &Config) -> Vec<Check> {
    let own = misnamed_variables(config)
        .filter(|(name, _)| toolchain.env.contains_key(*name) && !is_set(name, config));
    let own = own.map(|(name, meant)| {
        warning(
            name,
            format!("{} sets it, but no such variable exists; the nearest is {meant}", toolchain.name),
        )
    });
    own.chain(Stack::built_in().iter().flat_map(|stack| ignored(stack, toolchain, config))).collect()
}

/// The variables of `stack` that are set, and that the packages of `toolchain` ignore.
pub(super) fn ignored(stack: &Stack, toolchain: &Toolchain, config: &Config) -> Vec<Check> {
    let set = stack
        .ignored_variables
        .iter()
        .filter(|it| is_set(&it.name, config) || toolchain.env.contains_key(&it.name));
    let warnings = set.filter_map(|variable| {
        let package =
            toolchain.package(&variable.package).filter(|it| variable.versions.contains(&it.version))?;
        let place = format!("{}, which has {} {}", toolchain.name, package.name, package.version);
        Some(warning(&variable.name, format!("it does nothing on {place}: {}", variable.reason)))
    });
    warnings.collect()
}

fn warning(name: &str, detail: String) -> Check {
    check(format!("variable {name}"), Status::Warning, detail)
}
