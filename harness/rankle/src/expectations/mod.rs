//! A site's own expectations: what a person has accepted, in `rankle-expectations.toml`.
//!
//! An entry amends a result after it is judged, and the result also keeps its original verdict. So stored results can
//! be amended again by a later version of the file, and a deleted entry no longer accepts anything.

mod amendment;
mod entry;
mod file;

use std::path::{Path, PathBuf};

pub use amendment::Amendment;
pub use entry::{Accept, Amount, Entry, NamePattern, Rate};
use rankle_toolchain::Package;

use crate::{CaseResult, Config, Error, Evidence, Result};

/// The entries of one file.
///
/// ```
/// # let run = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/stored/run-1");
/// use rankle::{Record, Verdict, expectations::Expectations};
///
/// let record = Record::load(run.join("mpi.short_receive_overrun/openmpi-5.0.11"))?;
/// let mut result = rankle::judge(&record, record.load_control()?.as_ref());
/// let text = "format = 1
///     [[entry]]
///     versions = { openmpi = '5.0' }
///     accept = 'pass'
///     reason = 'our build has the fix'";
/// Expectations::parse(text.into(), "site.toml".as_ref())?.amend(&mut result);
/// assert_eq!(result.verdict, Verdict::Fail);
/// Expectations::default().amend(&mut result);
/// assert_eq!(result.verdict, Verdict::Known);
/// # Ok::<(), rankle::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Expectations {
    path: Option<PathBuf>,
    text: String,
    entries: Vec<Entry>,
}

/// What an entry can name: a case on a toolchain.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub case: &'a str,
    pub variant: &'a str,
    pub toolchain: &'a str,
    pub packages: &'a [Package],
    pub evidence: Evidence,
}

impl<'a> From<&'a CaseResult> for Subject<'a> {
    fn from(result: &'a CaseResult) -> Self {
        let CaseResult { case, variant, toolchain, packages, evidence, .. } = result;
        Self { case, variant, toolchain, packages, evidence: *evidence }
    }
}

impl Expectations {
    /// The name of the file.
    pub const FILE: &str = "rankle-expectations.toml";

    /// Reads the site's file. There are no entries if it has none.
    pub fn load(config: &Config) -> Result<Self> {
        let path = Self::place(config)?;
        if path.symlink_metadata().is_err() && named().is_none() {
            Ok(Self::default())
        } else {
            Self::read(&path)
        }
    }

    /// Returns the path of the site's file, which need not exist: `RANKLE_EXPECTATIONS`, or beside `rankle.toml`, or
    /// in the working folder. A file in a parent folder counts too, since nextest starts each test in its package's
    /// folder.
    pub fn place(config: &Config) -> Result<PathBuf> {
        if let Some(path) = named() {
            return Ok(path);
        }
        let working = std::env::current_dir().map_err(Error::io("find", Path::new(".")))?;
        let beside = config.file.as_deref().filter(|file| file.is_file()).and_then(Path::parent);
        let mut places = beside.into_iter().chain(working.ancestors()).map(|folder| folder.join(Self::FILE));
        let Some(found) = places.find(|path| path.symlink_metadata().is_ok()) else {
            return Ok(beside.unwrap_or(&working).join(Self::FILE));
        };
        let remedy =
            || format!("set RANKLE_EXPECTATIONS={found:?}; RANKLE_EXPECTATIONS=/dev/null does without it");
        rankle_toolchain::trust::check_found(&found, remedy)?;
        Ok(found)
    }

    /// The file that was read, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The text of the file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The entries, in the order of the file.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Undoes any earlier amendment of `result`, and applies the last entry that concerns it.
    pub fn amend(&self, result: &mut CaseResult) {
        Amendment::undo(result);
        let bearing = || self.entries.iter().rfind(|entry| entry.names(result) && entry.applies_to(result));
        if let Some(entry) = self.leaves_out((&*result).into()).or_else(bearing) {
            Amendment::apply(entry, result);
        }
    }

    /// Returns the entry that skips `subject`, unless a later entry names it and so brings it back.
    pub(crate) fn leaves_out(&self, subject: Subject) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.has_in_scope(subject)).filter(|it| it.accept == Accept::Skip)
    }

    /// Whether the case and toolchain of `result` are left out.
    pub fn is_left_out(&self, result: &CaseResult) -> bool {
        self.leaves_out(result.into()).is_some()
    }
}

fn named() -> Option<PathBuf> {
    std::env::var_os("RANKLE_EXPECTATIONS").filter(|path| !path.is_empty()).map(PathBuf::from)
}
