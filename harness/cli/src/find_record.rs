//! Finding the one record that a path stands for.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::bail;
use rankle::{CaseResult, Record};

/// Loads the record that `path` names: its folder, its `record.json`, or a run with a single result.
pub fn find_record(path: &Path) -> anyhow::Result<Record> {
    let folder = path.parent().filter(|_| path.ends_with(Record::FILE)).unwrap_or(path);
    let Ok(results) = File::open(folder.join(CaseResult::FILE)) else {
        if !folder.join(Record::FILE).exists() {
            bail!(
                "{path:?} is not a record: a record is a folder with a record.json, which each result names"
            );
        }
        return Ok(Record::load(folder)?);
    };
    let lines = BufReader::new(results).split(b'\n').map_while(Result::ok);
    let recorded = lines.filter_map(|line| serde_json::from_slice::<CaseResult>(&line).ok()?.record);
    // The run may have been moved, and its records are two folders down.
    let within = |record: PathBuf| Some(folder.join(record.parent()?.file_name()?).join(record.file_name()?));
    match &Vec::from_iter(recorded.filter_map(within))[..] {
        [only] => Ok(Record::load(only)?),
        [] => bail!("nothing ran in {path:?}"),
        all @ [.., last] => bail!("{path:?} is a run with {} records; name one, such as {last:?}", all.len()),
    }
}
