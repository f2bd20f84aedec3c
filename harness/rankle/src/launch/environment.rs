//! The environment variables of a job.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rankle_toolchain::Package;

use crate::when::JobFacts;
use crate::{Case, Error, Evidence, Result, Toolchain};

pub type Variables = BTreeMap<String, String>;

/// Whether the variable `name` belongs to a stack. Only such inherited variables are recorded.
pub fn concerns_a_stack(case: &Case, name: &str) -> bool {
    case.all_stacks().flat_map(|stack| &stack.variables).any(|prefix| name.starts_with(prefix))
}

/// The stacks' variables in our own environment. An untrusted case gets only the user's choice of devices.
pub fn inherited_by(case: &Case) -> Variables {
    let is_passed = |name: &str| match case.is_confined() {
        true => rankle_protocol::node::VISIBLE_DEVICES.contains(&name),
        false => concerns_a_stack(case, name),
    };
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| is_passed(name)).collect()
}

/// Whether `variable` is a list of components to use, and has `component`. A `^` starts a list of those not to use.
pub fn selects(env: &Variables, variable: &str, component: &str) -> bool {
    env.get(variable).is_some_and(|list| !list.starts_with('^') && list.contains(component))
}

/// The variables that are set on `command`.
pub fn of_command(command: &std::process::Command) -> Variables {
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?)))).collect()
}

/// `base`, overlaid by the case's variables and then by `overrides`.
pub fn of_case(
    mut base: Variables,
    case: &Case,
    packages: &[Package],
    evidence: Evidence,
    overrides: &Variables,
) -> Variables {
    base.extend(case.env.clone());
    let (mut so_far, notes) = (base.clone(), &BTreeMap::new());
    so_far.extend(overrides.clone());
    let now = JobFacts { packages, env: &so_far, evidence, notes };
    base.extend(case.env_on.iter().filter(|it| it.when.holds(&now)).flat_map(|it| it.env.clone()));
    base.extend(overrides.clone());
    base
}

/// Returns the variables that keep the stacks on the fabric, and off the virtual hosts' management network.
pub fn over_fabric(case: &Case) -> impl Iterator<Item = (&str, &str)> {
    let names = case.all_stacks().flat_map(|stack| &stack.interface_variables);
    names.map(|name| (name.as_str(), rankle_protocol::node::FABRIC))
}

/// Disables glibc's per-thread caches. It counts freed blocks in them as in use, and they fill over thousands of
/// rounds.
pub fn count_heap_exactly(variables: &mut Variables, toolchain: &Toolchain) {
    add_tunable(variables, toolchain, rankle_protocol::sample::NO_THREAD_CACHES);
}

/// Sets one of glibc's tunables, in front of the user's, which therefore win.
pub fn add_tunable(variables: &mut Variables, toolchain: &Toolchain, tunable: &str) {
    use rankle_protocol::sample::TUNABLES_VARIABLE;
    let theirs = variables.get(TUNABLES_VARIABLE).cloned().or_else(|| toolchain.variable(TUNABLES_VARIABLE));
    let tunables: Vec<_> = [tunable.to_owned()].into_iter().chain(theirs).collect();
    variables.insert(TUNABLES_VARIABLE.into(), tunables.join(":"));
}

/// Puts `folders` in front of the search path in the variable `name`.
pub fn prepend(variables: &mut Variables, name: &str, folders: &[PathBuf], scratch: &Path) -> Result<()> {
    let mut parts = Vec::new();
    for folder in folders {
        parts.push(super::text(&listable(folder, &[':', ';'], scratch)?)?);
    }
    parts.extend(
        variables.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|rest| !rest.is_empty()),
    );
    if !parts.is_empty() {
        variables.insert(name.to_owned(), parts.join(":"));
    }
    Ok(())
}

/// `library`, under a path that `LD_PRELOAD` can hold.
pub fn preloadable(library: &Path, scratch: &Path) -> Result<PathBuf> {
    match (library.parent(), library.file_name()) {
        (Some(folder), Some(name)) => Ok(listable(folder, &[':', ' '], scratch)?.join(name)),
        _ => Ok(library.to_owned()),
    }
}

/// Returns `folder`, or a link to it if its path contains one of the `separators`, since the loader's lists have no
/// quoting.
fn listable(folder: &Path, separators: &[char], scratch: &Path) -> Result<PathBuf> {
    if !folder.to_string_lossy().contains(separators) {
        return Ok(folder.to_owned());
    }
    if scratch.to_string_lossy().contains(separators) {
        return Err(Error::Launch(format!(
            "the loader cannot name {folder:?}, nor a link to it in {scratch:?}; \
             choose an --out with none of {separators:?} in its path"
        )));
    }
    let mut links = (0..).map(|number| scratch.join(format!("link-{number}")));
    let link = links.find(|link| !link.is_symlink()).unwrap_or_default();
    symlink(folder, &link).map_err(Error::io("create", &link)).map(|()| link)
}
