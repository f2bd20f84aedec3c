//! Finds the predecessor from which a case on a new release inherits its accepted state.

use std::collections::BTreeSet;

use rankle::CaseResult;

use super::{History, Key, Plan, Series, Snapshot, key};
use crate::Runs;
use crate::pairing::{order, predecessor};

/// The toolchains of a night.
#[derive(Debug)]
pub struct NightToolchains {
    /// The toolchains that were selected to run.
    chosen: BTreeSet<String>,
    /// The other toolchains of the night's matrix.
    others: BTreeSet<String>,
}

impl NightToolchains {
    pub fn of(results: &[CaseResult], plan: Option<&Plan>, runs: &Runs) -> Self {
        let broken = runs.problems.iter().flat_map(|problem| &problem.toolchain);
        let planned = plan.iter().flat_map(|plan| plan.cases.keys());
        let chosen = BTreeSet::from_iter(results.iter().map(|it| &it.toolchain).chain(broken).chain(planned));
        let others = plan.iter().flat_map(|plan| &plan.matrix).filter(|name| !chosen.contains(name));
        Self { others: others.cloned().collect(), chosen: chosen.into_iter().cloned().collect() }
    }

    pub fn has_chosen(&self, toolchain: &str) -> bool {
        self.chosen.contains(toolchain)
    }

    pub fn has_in_matrix(&self, toolchain: &str) -> bool {
        self.chosen.contains(toolchain) || self.others.contains(toolchain)
    }
}

impl History {
    /// Starts a series for the case and toolchain of `first`, unless there is one or the case has never run.
    pub(super) fn start_series(&mut self, first: &Snapshot) {
        let key = key(first.any());
        if self.find(key).is_some() {
            return;
        }
        // Only the first skip can mean that an upgrade lost the case. Later skips inherit nothing.
        let ran = first.cell().ran();
        let may_inherit = ran || self.only_skipped.insert([key.0, key.1, key.2].map(String::from));
        let inherited = may_inherit.then(|| self.predecessor(key)).flatten().map(|it| it.inherited_by(first));
        if let Some(series) = inherited.or_else(|| ran.then(|| Series::new(first))) {
            self.series.entry(key.0.to_owned()).or_default().push(series);
        }
    }

    /// Returns the series that a case on a new release inherits from.
    pub(super) fn predecessor(&self, key: Key) -> Option<&Series> {
        let (toolchain, tonight) = (key.2, self.toolchains.last()?);
        // Releases that joined the matrix together do not inherit from each other, even if one first runs the case
        // later.
        let is_sibling = |series: &Series| {
            let then = &self.toolchains[series.first_night];
            then.chosen.contains(toolchain)
                || then.others.contains(toolchain) && tonight.chosen.contains(series.key().2)
        };
        let related = self.related(key).filter(|series| !is_sibling(series) && !self.is_replaced(series));
        let related = Vec::from_iter(related.map(|series| (order(series.key().2).1, series)));
        let candidates = related.iter().enumerate().map(|(place, (versions, _))| (versions, place));
        Some(related[predecessor(&order(toolchain).1, candidates)?].1)
    }

    /// Whether the release of `series` has left the matrix, and another release has run the case since.
    pub(super) fn is_replaced(&self, series: &Series) -> bool {
        !self.is_in_matrix(series)
            && self.related(series.key()).any(|other| other.latest.night > series.latest.night)
    }

    /// Returns the series of the same case on toolchains whose names differ only in versions.
    fn related<'a>(&'a self, (case, variant, toolchain): Key) -> impl Iterator<Item = &'a Series> + use<'a> {
        let (variant, family) = (variant.to_owned(), order(toolchain).0);
        let of_case = self.series.get(case).into_iter().flatten();
        of_case.filter(move |series| series.key().1 == variant && order(series.key().2).0 == family)
    }
}
