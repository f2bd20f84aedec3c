//! How a process of a job tells the harness that a write was lost to a full disk, when it can write nothing.
//!
//! It leaves an empty file, which takes no block.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

const MARK: &str = "disk-full";

/// Whether `error` is that of a full disk, or of a quota that is used up.
pub fn is_cause_of(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// Passes on the result of writing to `file`, and marks its folder if the disk was full.
pub fn noting<T>(file: &Path, result: io::Result<T>) -> io::Result<T> {
    if result.as_ref().is_err_and(is_cause_of) {
        let _ = File::create(file.with_file_name(MARK));
    }
    result
}

/// Whether a write to a file in `folder` was lost.
pub fn is_noted_in(folder: &Path) -> bool {
    folder.join(MARK).exists()
}
