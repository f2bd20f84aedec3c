//! Faults against the harness itself. `docs/reference/robustness.md` says what it must do about each.

mod cache;
mod concurrency;
mod disks;
mod kills;
mod noise;
mod surroundings;

use std::path::{Path, PathBuf};

use rankle::CaseResult;

use crate::support::*;

/// A folder whose path is short and plain enough for rankle to take it as `TMPDIR`.
fn short_folder() -> tempfile::TempDir {
    tempfile::tempdir_in("/tmp").unwrap()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The results in `file`, which must hold whole lines and nothing else.
#[track_caller]
fn stored_results(file: &Path) -> Vec<CaseResult> {
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.ends_with('\n'), "{text}");
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
