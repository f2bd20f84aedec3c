//! The folders of nightly runs, and the plan that each night stores.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rankle::expectations::Expectations;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::Error;
use crate::change::Kind;

/// The name of the copy that a night keeps of the site's expectations.
pub const EXPECTATIONS: &str = "expectations.toml";

/// What a night was supposed to run. Nights in format 1 have no plan.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The version of this format.
    pub format: u32,
    /// Identifies the program and its options. A night resumes only if this is unchanged.
    pub command: String,
    /// Whether an option chose only a part of the matrix.
    pub is_partial: bool,
    /// Every toolchain of the matrix, chosen or not.
    pub matrix: Vec<String>,
    /// For each chosen toolchain, its cases and their variants.
    pub cases: BTreeMap<String, Vec<(String, String)>>,
    /// The changes that failed the night, for readers who do not have the earlier nights.
    #[serde(default)]
    pub failed: Vec<Failure>,
}

/// A change that failed a night.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub(crate) case: String,
    pub(crate) variant: String,
    pub(crate) toolchain: String,
    pub(crate) change: Kind,
    pub(crate) text: String,
}

impl Plan {
    pub const FILE: &str = "night.json";
    pub const FORMAT: u32 = 2;

    /// Lists each planned case on each toolchain.
    pub(super) fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.cases.iter().flat_map(|(toolchain, cases)| {
            cases.iter().map(move |(case, variant)| (&**case, &**variant, &**toolchain))
        })
    }

    /// Reads the plan of the night in `folder`, if it has one.
    pub fn of(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(Self::FILE);
        let json = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            json => json.map_err(|error| Error::Read(path.clone(), error))?,
        };
        let problem = match serde_json::from_slice::<Self>(&json) {
            Ok(plan) if plan.format == Self::FORMAT => return Ok(Some(plan)),
            Ok(plan) => format!("it has format {}, and this rankle reads {}", plan.format, Self::FORMAT),
            Err(error) => error.to_string(),
        };
        Err(Error::Line { path, line: 1, problem })
    }
}

/// Lists the nights in `folder`, oldest first. Each is named after its start time.
pub fn nights_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_night = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes()[0].is_ascii_digit() && entry.path().is_dir()
    };
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Error::Read(folder.to_owned(), error))?;
    let mut nights = Vec::from_iter(entries.into_iter().filter(is_night).map(|entry| entry.path()));
    nights.sort();
    Ok(nights)
}

/// Whether `folder` was written by `rankle nightly`.
pub fn is_night(folder: &Path) -> bool {
    // Nights in format 1 have `selection` instead of a plan.
    [Plan::FILE, "selection"].iter().any(|name| folder.join(name).is_file())
}

/// Lists the older nights in the same folder as `night`.
pub fn nights_before(night: &Path) -> Result<Vec<PathBuf>, Error> {
    let night = night.canonicalize().map_err(|error| Error::Read(night.to_owned(), error))?;
    let mut nights = nights_in(night.parent().unwrap_or(&night))?;
    // A renamed copy of a night is not in the list, and so has no earlier nights.
    nights.truncate(nights.iter().position(|it| *it == night).unwrap_or(0));
    Ok(nights)
}

/// Reads the expectations that `night` ran under, for readers who have none of their own.
pub fn expectations_of(night: &Path) -> rankle::Result<Expectations> {
    let copy = night.join(EXPECTATIONS);
    if copy.is_file() { Expectations::read(&copy) } else { Ok(Expectations::default()) }
}

/// Returns the name of the folder of `night`, following symbolic links.
pub fn name_of(night: &Path) -> String {
    let night = night.canonicalize().unwrap_or_else(|_| night.to_owned());
    night.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
