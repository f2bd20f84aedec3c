//! Finds the date of a run. Results have no timestamps, so it comes from the run's folder.

use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use maud::{Markup, html};
use rankle::CaseResult;

use crate::Runs;

/// How many levels of folders are searched for runs.
const DEEPEST: usize = 3;

/// The date of the newest of `runs`, such as `2026-12-29 01:17 UTC`.
pub fn render(runs: &Runs) -> Option<Markup> {
    let newest = runs.folders.iter().filter_map(|folder| of_folder(folder, DEEPEST)).max()?;
    // Any date can be set on a file, but only those from 1970 to 9999 can be written.
    let is_writable = newest.duration_since(UNIX_EPOCH).is_ok_and(|since| since.as_secs() < 253_402_300_800);
    let stamp = is_writable.then(|| humantime::format_rfc3339_seconds(newest).to_string())?;
    Some(html! { time datetime=(stamp) { (stamp[..10]) " " (stamp[11..16]) " UTC" } })
}

/// Prefers a date in the folder's name, since copying or downloading a folder changes the times of its files.
fn of_folder(folder: &Path, depth: usize) -> Option<SystemTime> {
    // `latest` is a link, and a night keeps each toolchain's run in a folder of its own.
    let folder = folder.canonicalize().ok()?;
    let named = folder.ancestors().take(2).find_map(|it| in_name(it.file_name()?.to_str()?));
    named.or_else(|| fs::metadata(folder.join(CaseResult::FILE)).ok()?.modified().ok()).or_else(|| {
        let depth = depth.checked_sub(1)?;
        let inside = fs::read_dir(&folder).ok()?.flatten().map(|entry| entry.path());
        inside.filter(|path| path.is_dir()).filter_map(|path| of_folder(&path, depth)).max()
    })
}

/// A night is named like `2026-12-29T011700Z`, and a run like `20261229T205957Z-2751`.
fn in_name(name: &str) -> Option<SystemTime> {
    let (date, time) = name.split_once('Z')?.0.split_once('T')?;
    let date = date.replace('-', "");
    let [year, month, day] = [date.get(..4)?, date.get(4..6)?, date.get(6..)?];
    let [hour, minute, second] = [time.get(..2)?, time.get(2..4)?, time.get(4..)?];
    humantime::parse_rfc3339(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z")).ok()
}
