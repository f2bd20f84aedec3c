//! Deleting the records of old nights. Their results, reports and logs stay.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rankle::Record;
use rankle_report::history::{is_night, nights_before};

/// Deletes the records of all nights before `night` but the last `kept`. Returns how many there were.
pub fn prune(night: &Path, kept: usize) -> Result<usize> {
    let (mut nights, mut count) = (nights_before(night)?, 0);
    nights.retain(|night| is_night(night) && !night.is_symlink());
    nights.truncate(nights.len().saturating_sub(kept));
    // A record is in the folder of its case, which is in that of its toolchain.
    for group in
        nights.iter().flat_map(|night| folders_in(night)).flat_map(|toolchain| folders_in(&toolchain))
    {
        for record in folders_in(&group).into_iter().filter(|folder| folder.join(Record::FILE).is_file()) {
            fs::remove_dir_all(&record).with_context(|| format!("cannot remove {record:?}"))?;
            count += 1;
        }
        if group.ends_with("controls") {
            // Each of these files names the record of a control.
            let files = group.read_dir().into_iter().flatten().flatten();
            let notes =
                files.filter(|file| matches!(file.file_name().as_encoded_bytes(), [b'.', b'0'..=b'9', ..]));
            notes.for_each(|note| drop(fs::remove_file(note.path())));
        }
        // This fails, as it should, if the folder still holds anything.
        let _ = fs::remove_dir(group);
    }
    Ok(count)
}

/// Lists the subfolders of `folder`. Links are not followed, since they may lead to the user's own files.
fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path()).collect()
}
