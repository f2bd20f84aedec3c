//! Descriptions of stacks, by versions and settings.
//!
//! A range is written as in Rust: `..`, `4.1..5`, `..=5.0.5`, `1.21..`, or `4.1` for that series. Each bound
//! stands for its whole series, so `..=4.1` holds 4.1.6.
//!
//! ```
//! use rankle::prelude::*;
//!
//! let case = Case::new("mine::allreduce", workload::Collective::default()).only_on(openmpi("..=4.1"));
//! let runner = Runner::new(rankle::Config::default())?;
//! let is_meant_for = |toolchain| match runner.skip(&case, toolchain).unwrap() {
//!     Some(skip) => skip.reason != "it is only for openmpi ..=4.1",
//!     None => true,
//! };
//! assert!(is_meant_for("openmpi-4.1.6"));
//! assert!(!is_meant_for("openmpi-5.0.11") && !is_meant_for("mpich-4.0.2"));
//! # Ok::<(), rankle::Error>(())
//! ```

use std::collections::BTreeMap;
use std::fmt;

use rankle_toolchain::{Package, VersionRange};
use serde::{Deserialize, Serialize};

use crate::Evidence;

/// The stacks for which every one of its terms holds.
///
/// ```
/// use rankle::prelude::*;
///
/// let leaking = openmpi("4.1..=5.0").and(ucx("..")).unless_env("UCX_CUDA_IPC_CACHE", "n");
/// assert_eq!(leaking.to_string(), "openmpi 4.1..=5.0 with ucx with no UCX_CUDA_IPC_CACHE=n");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct When {
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Evidence>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    packages: BTreeMap<String, VersionRange>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unless_packages: BTreeMap<String, VersionRange>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unless_env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    notes: BTreeMap<String, String>,
}

/// The facts about a job that a [`When`] is tested against.
pub(crate) struct JobFacts<'a> {
    pub packages: &'a [Package],
    pub env: &'a BTreeMap<String, String>,
    pub evidence: Evidence,
    /// The workload's notes, which are empty until the job has run.
    pub notes: &'a BTreeMap<String, serde_json::Value>,
}

/// Every stack.
pub fn any_stack() -> When {
    When::default()
}

/// Stacks that have the package `name` in a version within `range`.
///
/// # Panics
/// If `range` is not a range.
#[track_caller]
pub fn package(name: &str, range: &str) -> When {
    let range = range.parse().unwrap_or_else(|error| panic!("{error}"));
    When { packages: [(name.to_owned(), range)].into(), ..When::default() }
}

// The shorthands for packages, from the `when.rs` of each stack's folder.
include!(concat!(env!("OUT_DIR"), "/when.rs"));

impl When {
    /// Both must hold.
    pub fn and(mut self, other: Self) -> Self {
        self.evidence = other.evidence.or(self.evidence);
        self.packages.extend(other.packages);
        self.unless_packages.extend(other.unless_packages);
        self.env.extend(other.env);
        self.unless_env.extend(other.unless_env);
        self.notes.extend(other.notes);
        self
    }

    /// Not where the package `name` is known to have a version within `range`.
    ///
    /// # Panics
    /// If `range` is not a range.
    #[track_caller]
    pub fn unless_package(mut self, name: &str, range: &str) -> Self {
        self.unless_packages.extend(package(name, range).packages);
        self
    }

    /// Only on this evidence.
    pub fn on(self, evidence: Evidence) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    /// Only where the whole value of the variable `name` matches `pattern`, in any case of letters.
    pub fn with_env(mut self, name: &str, pattern: &str) -> Self {
        self.env.insert(name.to_owned(), pattern.to_owned());
        self
    }

    /// Not where the whole value of the variable `name` matches `pattern`, as when that is a workaround.
    pub fn unless_env(mut self, name: &str, pattern: &str) -> Self {
        self.unless_env.insert(name.to_owned(), pattern.to_owned());
        self
    }

    /// Only where the workload noted a value for `name` that matches `pattern`, such as a build type.
    pub fn with_note(mut self, name: &str, pattern: &str) -> Self {
        self.notes.insert(name.to_owned(), pattern.to_owned());
        self
    }

    pub(crate) fn package_names(&self) -> impl Iterator<Item = &str> {
        self.packages.keys().map(String::as_str)
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &String> {
        self.env.values().chain(self.unless_env.values()).chain(self.notes.values())
    }

    pub(crate) fn holds(&self, now: &JobFacts) -> bool {
        let matches = |pattern: &str, value: &str| {
            regex::Regex::new(&format!("(?i)^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(value))
        };
        let set =
            |(name, pattern): (&String, &String)| now.env.get(name).is_some_and(|it| matches(pattern, it));
        let noted = |(name, pattern): (&String, &String)| {
            let text =
                |note: &serde_json::Value| note.as_str().map_or_else(|| note.to_string(), String::from);
            now.notes.get(name).is_some_and(|note| matches(pattern, &text(note)))
        };
        let installed = |(name, range): (&String, &VersionRange)| {
            now.packages.iter().any(|package| package.name == *name && range.contains(&package.version))
        };
        self.evidence.is_none_or(|evidence| evidence == now.evidence)
            && self.packages.iter().all(installed)
            && !self.unless_packages.iter().any(installed)
            && self.env.iter().all(set)
            && !self.unless_env.iter().any(set)
            && self.notes.iter().all(noted)
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let packages = self.packages.iter().map(|(name, range)| match range.to_string().as_str() {
            ".." => name.clone(),
            range => format!("{name} {range}"),
        });
        let others = self.unless_packages.iter().map(|(name, range)| format!("{name} outside {range}"));
        let settings = self.env.iter().chain(&self.notes).map(|(name, pattern)| format!("{name}={pattern}"));
        let unless = self.unless_env.iter().map(|(name, pattern)| format!("no {name}={pattern}"));
        let evidence = self.evidence.map(|evidence| format!("{evidence} evidence"));
        let terms: Vec<_> = packages.chain(others).chain(settings).chain(unless).chain(evidence).collect();
        if terms.is_empty() { f.write_str("any stack") } else { f.write_str(&terms.join(" with ")) }
    }
}
