//! Finds the logs under a path.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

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
        let added =
            if path.is_dir() { self.add_folder(path, on_record) } else { self.add_file(path, on_record) };
        added.map_err(|source| Error { path: path.to_owned(), source })
    }

    fn add_folder(&mut self, folder: &Path, on_record: OnRecord) -> io::Result<()> {
        folder.read_dir()?;
        // Links such as `latest` lead to a file a second time.
        let mut seen = HashSet::new();
        let mut is_new = |it: std::fs::Metadata| seen.insert((it.dev(), it.ino()));
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.metadata().map_or(true, &mut is_new)) {
            let (path, added) = match &entry {
                Ok(entry) if entry.file_type().is_file() => {
                    (entry.path(), self.add_file(entry.path(), on_record).map_err(|error| error.to_string()))
                }
                // Opening a pipe would wait for its writer.
                Ok(_) => continue,
                Err(error) => match error.io_error() {
                    Some(cause) => (error.path().unwrap_or(folder), Err(cause.to_string())),
                    // A link to a folder above, which is being read already.
                    None => continue,
                },
            };
            if let Err(reason) = added {
                self.skip(path.display().to_string(), reason);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, on_record: OnRecord) -> io::Result<()> {
        let file = File::open(path)?;
        if path.to_string_lossy().ends_with(".tar.gz") {
            return self.add_archive(path, file, on_record);
        }
        self.add_named(path, file, on_record)
    }

    /// Reads an archive as if it were a folder. A record keeps its logs in one when they are bulky.
    fn add_archive(&mut self, path: &Path, file: File, on_record: OnRecord) -> io::Result<()> {
        for entry in tar::Archive::new(MultiGzDecoder::new(file)).entries()? {
            let entry = entry?;
            let inner = path.join(entry.path()?);
            if entry.header().entry_type().is_file()
                && let Err(error) = self.add_named(&inner, entry, on_record)
            {
                self.skip(inner.display().to_string(), error.to_string());
            }
        }
        Ok(())
    }

    fn add_named(&mut self, path: &Path, file: impl Read, on_record: OnRecord) -> io::Result<()> {
        let absolute = std::path::absolute(path)?;
        self.add_log(&path.to_string_lossy(), &log_folder(&absolute).to_string_lossy(), file, on_record)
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
