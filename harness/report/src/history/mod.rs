//! The history of each case over the nightly runs.
//!
//! Only results are stored. A case's accepted state is computed by replaying them under the site's current
//! expectations, so there is no second record that could be lost or disagree with them.

mod inheritance;
pub mod json;
mod nights;
mod past;
mod releases;
mod replay;
mod series;
mod snapshot;
pub mod terminal;

use std::collections::{BTreeSet, HashMap, HashSet};

use inheritance::NightToolchains;
pub use nights::{EXPECTATIONS, Failure, Plan, expectations_of, is_night, name_of, nights_before, nights_in};
pub(crate) use past::Past;
use rankle::CaseResult;
pub(crate) use releases::Releases;
pub(crate) use series::{Point, Series};
use snapshot::Snapshot;

use crate::{Runs, counted};

/// The nights of one folder that have been read so far.
#[derive(Debug, Default)]
pub struct History {
    /// The names of the nights, oldest first.
    pub(crate) nights: Vec<String>,
    /// The plan of the last night.
    pub(crate) plan: Option<Plan>,
    notes: Vec<String>,
    /// The line numbers of the expectations entries that have applied to any result.
    pub(crate) used_entries: BTreeSet<usize>,
    /// The series, by the name of their case.
    series: HashMap<String, Vec<Series>>,
    /// The toolchains of each night.
    toolchains: Vec<NightToolchains>,
    /// The cases, variants and toolchains that have only ever been skipped.
    only_skipped: HashSet<[String; 3]>,
}

impl History {
    /// Adds the next night. Only the broken toolchains and the expectations are taken from `runs`.
    pub fn add(&mut self, name: String, plan: Option<Plan>, results: Vec<CaseResult>, runs: &Runs) {
        let night = self.nights.len();
        self.toolchains.push(NightToolchains::of(&results, plan.as_ref(), runs));
        self.used_entries.extend(results.iter().filter_map(|result| Some(result.amendment.as_ref()?.line)));
        let mut snapshots = Snapshot::all(night, results);
        let present = HashSet::<_>::from_iter(snapshots.iter().map(|snapshot| key(snapshot.any())));
        let is_new = |toolchain: &str| {
            !self.toolchains[..night].iter().rev().any(|roster| roster.has_chosen(toolchain))
        };
        let missing = plan.iter().flat_map(Plan::keys).filter(|key| !present.contains(key));
        let missing = missing.filter_map(|key| {
            let earlier = self.find(key).or_else(|| is_new(key.2).then(|| self.predecessor(key))?)?;
            Some(Snapshot::missing(night, earlier.latest.any(), key.2, &runs.expectations))
        });
        snapshots.extend(Vec::from_iter(missing));
        // Start all new series first, so that each inherits its predecessor's state from before this night.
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

    pub(crate) fn find(&self, key: Key) -> Option<&Series> {
        self.series.get(key.0)?.iter().find(|series| series.key() == key)
    }

    /// Every case on every toolchain that it has ever run on, in the order of a report.
    pub(crate) fn all(&self) -> Vec<&Series> {
        let mut all = Vec::from_iter(self.series.values().flatten());
        all.sort_by_cached_key(|series| {
            let result = series.latest.any();
            (&result.case, result.label(), crate::pairing::order(&result.toolchain), &result.toolchain)
        });
        all
    }

    /// Returns all series except those on a release that another has replaced in the matrix.
    pub(crate) fn present(&self) -> Vec<&Series> {
        self.all().into_iter().filter(|series| !self.is_replaced(series)).collect()
    }

    /// Returns the cases that failed when they last ran, unless a complete night has since run without them.
    pub(crate) fn open(&self) -> Vec<&Series> {
        let is_partial = self.plan.as_ref().is_none_or(|plan| plan.is_partial);
        let is_open = |series: &&Series| series.is_red() && (is_partial || self.is_current(series));
        self.present().into_iter().filter(is_open).collect()
    }

    /// Whether the matrix of the last night has the toolchain of `series`.
    pub(crate) fn is_in_matrix(&self, series: &Series) -> bool {
        self.toolchains.last().is_some_and(|roster| roster.has_in_matrix(series.key().2))
    }

    /// Whether `series` has a result of the last night.
    pub(crate) fn is_current(&self, series: &Series) -> bool {
        series.latest.night + 1 == self.nights.len()
    }

    /// Summarizes the history in one line.
    pub(crate) fn headline(&self) -> String {
        let open = match self.open().len() {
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

/// A case, its variant and a toolchain.
pub(crate) type Key<'a> = (&'a str, &'a str, &'a str);

pub(crate) fn key(result: &CaseResult) -> Key<'_> {
    (&result.case, &result.variant, &result.toolchain)
}
