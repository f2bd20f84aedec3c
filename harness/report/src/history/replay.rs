//! Reading stored nights into a history.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use rankle::expectations::{Accept, Expectations};
use rankle::{CaseResult, Verdict};

use super::{History, Plan, Series, name_of, nights_before};
use crate::{Error, Runs, with_cause};

const MOST_READERS: usize = 8;

impl History {
    /// Reads the history of the nights in `folders`, which are sorted oldest first.
    pub fn of(folders: &[PathBuf], expectations: &Expectations) -> Self {
        Self::replay(folders, folders.last().map(PathBuf::as_path), expectations)
    }

    /// Reads the history up to and including the night in `folder`, whose results are `runs`.
    pub fn up_to(folder: &Path, runs: &Runs) -> Result<Self, Error> {
        let mut history = Self::replay(&nights_before(folder)?, None, &runs.expectations);
        history.add(name_of(folder), Plan::of(folder)?, runs.results.clone(), runs);
        Ok(history)
    }

    /// Replays the nights in `folders`, of which all but `present` are past. An unreadable night only adds a note, so
    /// that it cannot break every later one.
    fn replay(folders: &[PathBuf], present: Option<&Path>, expectations: &Expectations) -> Self {
        let read = |folder: &Path| {
            let mut runs = Runs::skim(folder);
            for result in &mut runs.results {
                if Some(folder) == present {
                    expectations.amend(result)
                } else {
                    amend_past(result, expectations)
                }
                drop_evidence(result);
            }
            (runs, Plan::of(folder))
        };
        let readers = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_READERS);
        let (mut history, mut shared) = (Self::default(), Runs::default().under(expectations));
        std::thread::scope(|scope| {
            // The reader threads take turns and stay only one night ahead, since a year of results does not fit in
            // memory.
            let start_reader = |first: usize| {
                let (sender, nights) = mpsc::sync_channel(1);
                let mut own = folders.iter().skip(first).step_by(readers);
                scope.spawn(move || own.all(|folder| sender.send(read(folder)).is_ok()));
                nights
            };
            let readers = Vec::from_iter((0..readers).map(start_reader));
            for (folder, reader) in folders.iter().zip(readers.iter().cycle()) {
                let (runs, plan) = reader.recv().expect("reading a night does not panic");
                let unread = runs.unreadable.iter().chain(plan.as_ref().err());
                history
                    .notes
                    .extend(unread.map(|error| format!("the history lacks a part: {}", with_cause(error))));
                shared.problems = runs.problems;
                history.add(name_of(folder), plan.ok().flatten(), runs.results, &shared);
            }
        });
        history.series.values_mut().flatten().for_each(Series::mask_secrets);
        history
    }
}

/// Amends a past result. An entry that was written later may accept it, but may not turn it into a skip or a failure.
fn amend_past(result: &mut CaseResult, expectations: &Expectations) {
    let then = result.amendment.as_ref().map(|it| it.accept);
    expectations.amend(result);
    let rewrites = result.amendment.as_ref().is_some_and(|it| match it.accept {
        Accept::Skip => it.judged_verdict != Verdict::Skip,
        Accept::Pass => result.verdict == Verdict::Fail && then != Some(Accept::Pass),
        Accept::Known | Accept::Flaky => false,
    });
    if rewrites {
        Expectations::default().amend(result);
    }
}

/// Frees the details that a history does not show. The reader thread does this, since freeing in another is far
/// slower.
fn drop_evidence(result: &mut CaseResult) {
    (result.ranks, result.notes, result.warnings, result.expected, result.control) = Default::default();
    (result.output, result.diagnosis, result.settings) = Default::default();
    result.device.iter_mut().for_each(|device| device.held = Vec::new());
    result.causes = Vec::new();
    result.findings.truncate(1);
}
