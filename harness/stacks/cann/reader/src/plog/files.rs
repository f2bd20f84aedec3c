//! Finds the logs under a path.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rankle_text::input::{Visitor, walk};

use super::summary::{OnRecord, Summary};

/// A path that was asked for could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path:?}")]
pub struct Error {
    /// The path.
    pub path: PathBuf,
    /// The reason.
    pub source: io::Error,
}

impl Summary {
    /// Reads one file, or every file under a folder such as a job's `ASCEND_PROCESS_LOG_PATH`.
    pub fn of(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut summary = Self::default();
        summary.add_path(path.as_ref(), &mut |_| ())?;
        Ok(summary)
    }

    /// Adds one file, or every file under a folder in order of name. A file in a folder that cannot
    /// be read is noted in [`Summary::skipped`].
    pub fn add_path(&mut self, path: &Path, on_record: OnRecord) -> Result<(), Error> {
        walk(path, &mut Adding(self, on_record)).map_err(|source| Error { path: path.to_owned(), source })
    }
}

/// Adds each file that it visits to a summary.
struct Adding<'a, 'f>(&'a mut Summary, OnRecord<'f>);

impl Visitor for Adding<'_, '_> {
    fn read(&mut self, path: &Path, file: &mut dyn Read) -> io::Result<()> {
        let absolute = std::path::absolute(path)?;
        self.0.add_log(&path.to_string_lossy(), &log_folder(&absolute).to_string_lossy(), file, self.1)
    }

    fn skip(&mut self, path: &Path, reason: &io::Error) {
        self.0.skip(path.display().to_string(), reason.to_string());
    }
}

/// Returns `ROOT` for `ROOT/{run,debug,security}/*/FILE`, so that a process's statistics and errors are kept
/// together.
pub(super) fn log_folder(file: &Path) -> &Path {
    let kind = file
        .ancestors()
        .nth(2)
        .filter(|it| ["run", "debug", "security"].iter().any(|kind| it.ends_with(kind)));
    kind.unwrap_or(file).parent().unwrap_or(file)
}
