//! Reading stored nights into a history.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use rankle::expectations::{Accept, Expectations};
use rankle::{CaseResult, Verdict};

use super::{History, Plan, Series, name_of, nights_before};
use crate::{Error, Runs, with_cause};

const MOST_READERS: usize = 8;

impl History {
    /// That of the nights in `folders`, the oldest first.
    pub fn of(folders: &[PathBuf], expectations: &Expectations) -> Self {
        Self::replay(folders, folders.last().map(PathBuf::as_path), expectations)
    }

    /// That of the nights up to the one in `folder`, whose results are `runs`.
    pub fn up_to(folder: &Path, runs: &Runs) -> Result<Self, Error> {
        let mut history = Self::replay(&nights_before(folder)?, None, &runs.expectations);
        history.add(name_of(folder), Plan::of(folder)?, runs.results.clone(), runs);
        Ok(history)
    }

    /// All of `folders` but the `present` one are past. One that cannot be read must not stop every later one, and
    /// is only noted.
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
            // Readers take turns and stay one night ahead, since a year of results does not fit in memory.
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

/// An entry that was written later accepts what a past night showed, but neither erases that night nor fails it.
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

/// Frees what only a result's own night shows. That takes far longer in another thread than the one that read it.
fn drop_evidence(result: &mut CaseResult) {
    (result.ranks, result.notes, result.warnings, result.expected, result.control) = Default::default();
    (result.device, result.output, result.diagnosis, result.settings) = Default::default();
    result.findings.truncate(1);
}
