//! Resumes a run that stopped, in the folder that it left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use anyhow::Context;
use rankle::{CaseResult, Runner};

use crate::output_file::replace;
use crate::schedule::Task;

/// The file that takes the results which no longer match the run's experiments.
const SUPERSEDED: &str = "superseded.jsonl";

/// Keeps only the current results in the folder of `runner`, and returns the `tasks` that still have to run.
pub fn remaining<'a>(runner: &Runner, tasks: Vec<Task<'a>>) -> anyhow::Result<Vec<Task<'a>>> {
    let path = runner.folder().join(CaseResult::FILE);
    let stored = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(tasks),
        stored => stored.with_context(|| format!("cannot read {path:?}"))?,
    };
    let key = |task: &Task| (task.case.name.clone(), task.case.variant.clone(), task.repeat);
    let mut open = BTreeMap::from_iter(tasks.iter().map(|task| (key(task), task)));
    let (mut kept, mut superseded) = (String::new(), String::new());
    for line in String::from_utf8_lossy(&stored).lines() {
        // Skip a line that a crash left incomplete.
        let Ok(result) = serde_json::from_str::<CaseResult>(line) else { continue };
        let place = (result.case.clone(), result.variant.clone(), result.repeat);
        if open.get(&place).is_some_and(|task| runner.is_current(&result, task.case, &task.toolchain)) {
            open.remove(&place);
            kept.extend([line, "\n"]);
        } else if result.record.is_some() {
            superseded.extend([line, "\n"]);
        }
    }
    let open = Vec::from_iter(open.into_keys());
    let set_aside = || File::options().create(true).append(true).open(path.with_file_name(SUPERSEDED));
    let saved = if superseded.is_empty() {
        Ok(())
    } else {
        set_aside().and_then(|mut it| it.write_all(superseded.as_bytes()))
    };
    saved.and_then(|()| replace(&path, kept.as_bytes())).with_context(|| format!("cannot write {path:?}"))?;
    Ok(tasks.into_iter().filter(|task| open.binary_search(&key(task)).is_ok()).collect())
}
