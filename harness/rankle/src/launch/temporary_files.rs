//! A job gets a private `TMPDIR`, which is removed with it. But on clusters, programs keep input and output in
//! `TMPDIR`, so this handles those files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Job;
use crate::Sources;

/// The folder in a record that holds the copies.
const COPIES: &str = "tmp";
const MOST_COPIED: u64 = 256 << 20;

/// The entries of `folder` that the program of `job` names, if it is the user's and names the variable too.
pub fn named_in(folder: &Path, job: &Job) -> BTreeSet<PathBuf> {
    let uses_it = |sources: &&Sources| !job.case.is_confined() && sources.mentions("TMPDIR");
    let Some(sources) = job.sources.as_ref().filter(uses_it) else { return BTreeSet::new() };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|it| sources.mentions(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
}

/// The user's `TMPDIR`, if `job` has an input there and so is to get it.
pub fn users_folder(job: &Job) -> Option<String> {
    let folder = std::env::var("TMPDIR").ok().filter(|_| job.toolchain.container.is_none())?;
    (!named_in(folder.as_ref(), job).is_empty()).then_some(folder)
}

/// Copies the `output` that lies in `scratch` to `record`, and says what became of it.
pub fn keep<'a>(output: impl Iterator<Item = &'a PathBuf>, scratch: &Path, record: &Path) -> Vec<String> {
    let (mut room, mut kept, mut lost) = (MOST_COPIED, Vec::new(), Vec::new());
    for file in output.flat_map(walkdir::WalkDir::new).flatten().filter(|it| it.file_type().is_file()) {
        let name = file.path().strip_prefix(scratch).unwrap_or(file.path());
        let copy = record.join(COPIES).join(name);
        let rest = file.metadata().ok().and_then(|it| room.checked_sub(it.len())).filter(|_| {
            fs::create_dir_all(copy.parent().unwrap_or(record))
                .and_then(|()| fs::copy(file.path(), &copy))
                .is_ok()
        });
        if rest.is_some() { &mut kept } else { &mut lost }.push(name.to_owned());
        room = rest.unwrap_or(room);
    }
    let notice = |(names, fate): (Vec<PathBuf>, &str)| {
        let others = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        Some(format!("the job had a TMPDIR of its own, and left {:?}{others} there: {fate}", names.first()?))
    };
    let fates = [(kept, "the folder tmp of the record has copies"), (lost, "that is too much to keep")];
    fates.into_iter().filter_map(notice).collect()
}
