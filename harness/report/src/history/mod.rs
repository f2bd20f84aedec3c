//! What became of each case over the nights.
//!
//! Nothing is stored but results. The accepted state of a case follows from replaying them under the site's
//! expectations as they are now, so there is no second record to be lost or to disagree with the first.

pub mod json;
mod nights;
mod past;
mod releases;
mod series;
pub mod terminal;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

pub use nights::{EXPECTATIONS, Failure, Plan, expectations_of, is_night, name_of, nights_before, nights_in};
pub(crate) use past::Past;
use rankle::CaseResult;
use rankle::expectations::Expectations;
pub(crate) use releases::Releases;
pub(crate) use series::{Point, Series, Snapshot};

use crate::pairing::{forerunner, order};
use crate::{Error, Runs, counted, with_cause};

const MOST_READERS: usize = 8;

/// The nights of one folder, as far as they have been taken in.
#[derive(Debug, Default)]
pub struct History {
    /// Their names, the oldest first.
    pub(crate) nights: Vec<String>,
    /// That of the last.
    pub(crate) plan: Option<Plan>,
    notes: Vec<String>,
    /// The lines of the entries that have borne on any result.
    pub(crate) used_entries: BTreeSet<usize>,
    /// By the name of their case.
    series: HashMap<String, Vec<Series>>,
    /// The night on which each toolchain first was to run.
    joined: HashMap<String, usize>,
}

impl History {
    /// Takes in the nights in `folders`, the oldest first. One that cannot be read must not stop every later one,
    /// and is only noted.
    pub fn of(folders: &[PathBuf], expectations: &Expectations) -> Self {
        let read = |folder: &Path| {
            let mut runs = Runs::skim(folder);
            for result in &mut runs.results {
                expectations.amend(result);
                drop_evidence(result);
            }
            (runs, Plan::of(folder))
        };
        let readers = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_READERS);
        let mut history = Self::default();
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
                let (mut runs, plan) = reader.recv().expect("reading a night does not panic");
                let unread = runs.unreadable.iter().chain(plan.as_ref().err());
                history
                    .notes
                    .extend(unread.map(|error| format!("the history lacks a part: {}", with_cause(error))));
                let results = std::mem::take(&mut runs.results);
                history.add(name_of(folder), plan.ok().flatten(), results, &runs);
            }
        });
        history.series.values_mut().flatten().for_each(Series::mask_secrets);
        history
    }

    /// The nights up to the one in `folder`, whose results are `runs`.
    pub fn up_to(folder: &Path, runs: &Runs) -> Result<Self, Error> {
        let mut history = Self::of(&nights_before(folder)?, &runs.expectations);
        history.add(name_of(folder), Plan::of(folder)?, runs.results.clone(), runs);
        Ok(history)
    }

    /// Takes in a further night. Of `runs`, only the broken toolchains count.
    pub fn add(&mut self, name: String, plan: Option<Plan>, mut results: Vec<CaseResult>, runs: &Runs) {
        let night = self.nights.len();
        let broken = runs.problems.iter().flat_map(|problem| &problem.toolchain);
        let planned = plan.iter().flat_map(|plan| plan.cases.keys());
        for toolchain in results.iter().map(|result| &result.toolchain).chain(broken).chain(planned) {
            if !self.joined.contains_key(toolchain) {
                self.joined.insert(toolchain.clone(), night);
            }
        }
        self.used_entries.extend(results.iter().filter_map(|result| Some(result.amendment.as_ref()?.line)));
        let cells = crate::grouped(0..results.len(), |place| key(&results[*place]));
        let mut results = Vec::from_iter(results.drain(..).map(Some));
        let snapshot = |places: Vec<usize>| {
            Snapshot::new(night, places.into_iter().flat_map(|it| results[it].take()).collect())
        };
        let snapshots = Vec::from_iter(cells.into_iter().map(snapshot));
        // All new ones first, so that each starts from what its forerunner was before this night.
        snapshots.iter().for_each(|snapshot| self.start_series(snapshot));
        for snapshot in snapshots {
            let mut of_case = self.series.get_mut(&snapshot.any().case).into_iter().flatten();
            if let Some(series) = of_case.find(|series| series.key() == key(snapshot.any())) {
                series.add(snapshot);
            }
        }
        self.nights.push(name);
        self.plan = plan;
    }

    fn start_series(&mut self, first: &Snapshot) {
        let result = first.any();
        if self.find(&result.case, &result.variant, &result.toolchain).is_some() || !first.cell().ran() {
            return;
        }
        let (of_case, joined) =
            (self.series.entry(result.case.clone()).or_default(), self.joined[&result.toolchain]);
        let (family, own) = order(&result.toolchain);
        // Releases that joined the matrix together are siblings, even if one of them first ran later.
        let earlier = of_case
            .iter()
            .enumerate()
            .filter(|(_, series)| series.first_night < joined && series.key().1 == result.variant);
        let earlier = earlier.map(|(place, series)| (order(series.key().2), place));
        let related = Vec::from_iter(earlier.filter(|((other, _), _)| *other == family));
        let series = match forerunner(&own, related.iter().map(|((_, versions), place)| (versions, *place))) {
            Some(place) => of_case[place].handed_on(first),
            None => Series::new(first),
        };
        of_case.push(series);
    }

    pub(crate) fn find(&self, case: &str, variant: &str, toolchain: &str) -> Option<&Series> {
        self.series.get(case)?.iter().find(|series| series.key() == (case, variant, toolchain))
    }

    /// Every case on every toolchain that it has ever run on, in the order of a report.
    pub(crate) fn all(&self) -> Vec<&Series> {
        let mut all = Vec::from_iter(self.series.values().flatten());
        all.sort_by_cached_key(|series| {
            let result = series.latest.any();
            (&result.case, result.label(), order(&result.toolchain), &result.toolchain)
        });
        all
    }

    /// All but those on a release that has left the matrix, and whose place another has taken.
    pub(crate) fn present(&self) -> Vec<&Series> {
        let is_replaced = |series: &Series| {
            let (case, variant, toolchain) = series.key();
            let is_successor = |other: &Series| {
                other.latest.night > series.latest.night
                    && other.key().1 == variant
                    && order(other.key().2).0 == order(toolchain).0
            };
            !self.is_in_matrix(series) && self.series[case].iter().any(is_successor)
        };
        self.all().into_iter().filter(|series| !is_replaced(series)).collect()
    }

    /// Whether the matrix of the last night has the toolchain of `series`.
    pub(crate) fn is_in_matrix(&self, series: &Series) -> bool {
        self.plan.iter().flat_map(|plan| &plan.matrix).any(|name| name == series.key().2)
    }

    /// Whether `series` has a result of the last night.
    pub(crate) fn is_current(&self, series: &Series) -> bool {
        series.latest.night + 1 == self.nights.len()
    }

    /// All that matters, in one line.
    pub(crate) fn headline(&self) -> String {
        let open = match self.present().iter().filter(|series| series.is_red()).count() {
            0 => "nothing is open".into(),
            count => counted(count, "case fails", "cases fail"),
        };
        let last = self.nights.last().map_or("", String::as_str);
        format!("{open} after {}, up to {last}", counted(self.nights.len(), "night", "nights"))
    }

    /// A sentence on each part of a night that cannot be read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether any case failed on the last night.
    pub fn is_red(&self) -> bool {
        self.series.values().flatten().any(|series| self.is_current(series) && series.is_red())
    }

    /// Keeps only the cases that are `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&CaseResult) -> bool) {
        self.series.values_mut().for_each(|of_case| of_case.retain(|series| wanted(series.latest.any())));
    }

    /// The latest result of each case on each toolchain.
    pub fn results(&self) -> impl Iterator<Item = &CaseResult> {
        self.series.values().flatten().map(|series| series.latest.any())
    }
}

/// Frees what only a result's own night shows. That takes far longer in another thread than the one that read it.
fn drop_evidence(result: &mut CaseResult) {
    (result.ranks, result.notes, result.warnings, result.expected, result.control) = Default::default();
    (result.device, result.output, result.diagnosis, result.settings) = Default::default();
    result.findings.truncate(1);
}

fn key(result: &CaseResult) -> (&str, &str, &str) {
    (&result.case, &result.variant, &result.toolchain)
}
