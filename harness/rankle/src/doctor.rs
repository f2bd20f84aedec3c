//! The lines of `rankle doctor`, and those among them that the stacks' hooks give.

use crate::{Bytes, Config, Toolchain, stacks};

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Nothing is in the way.
    Ok,
    /// Something is absent, and rankle does without it.
    Note,
    /// A setting does not do what the user intends.
    Warning,
    /// Jobs will fail.
    Problem,
}

/// One line of the doctor's table.
#[derive(Debug, Clone)]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// How it came out.
    pub status: Status,
    /// What was found, and what to do about it.
    pub detail: String,
}

/// Makes a line.
pub fn check(name: impl Into<String>, status: Status, detail: impl Into<String>) -> Check {
    Check { name: name.into(), status, detail: detail.into() }
}

/// What the user has told the doctor.
pub struct Options<'a> {
    /// The settings.
    pub config: &'a Config,
    /// The symmetric heap that each rank is to have.
    pub heap: Bytes,
}

/// What the stacks say about this machine.
pub fn examine_machine(options: &Options) -> Vec<Check> {
    stacks::hooks().flat_map(|stack| stack.examine_machine(options)).collect()
}

/// What the stacks say about `toolchain`.
pub fn examine_toolchain(toolchain: &Toolchain) -> Vec<Check> {
    stacks::hooks().filter_map(|stack| stack.examine_toolchain(toolchain)).collect()
}

/// Says so if `toolchain` has `library` and no version of its `package`, since no known defect can then be matched.
pub(crate) fn unknown_version(toolchain: &Toolchain, package: &str, library: &str) -> Option<Check> {
    let library = toolchain.find_library(library).filter(|_| toolchain.package(package).is_none())?;
    Some(version_note(toolchain, package, &format!("no file near {library:?} names one")))
}

/// Says `what` is unknown of the version of `package`, and how to state it.
pub(crate) fn version_note(toolchain: &Toolchain, package: &str, what: &str) -> Check {
    let detail = format!("{what}; set versions.{package} in a site toolchain");
    check(format!("{package} version in {}", toolchain.name), Status::Note, detail)
}
