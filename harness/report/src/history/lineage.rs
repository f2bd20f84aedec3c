//! Which release a new one takes its accepted state from.

use std::collections::BTreeSet;

use rankle::CaseResult;

use super::{History, Key, Plan, Series, Snapshot, key};
use crate::Runs;
use crate::pairing::{forerunner, order};

/// The toolchains of a night.
#[derive(Debug)]
pub struct Roster {
    /// Those that were to run.
    chosen: BTreeSet<String>,
    /// The rest of its matrix.
    others: BTreeSet<String>,
}

impl Roster {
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
    /// Gives the case of `first` a series on its toolchain, unless it has one or has never run.
    pub(super) fn start_series(&mut self, first: &Snapshot) {
        let key = key(first.any());
        if self.find(key).is_some() {
            return;
        }
        // Only its first skip can have been lost in an upgrade.
        let ran = first.cell().ran();
        let may_inherit = ran || self.only_skipped.insert([key.0, key.1, key.2].map(String::from));
        let inherited = may_inherit.then(|| self.forerunner(key)).flatten().map(|it| it.handed_on(first));
        if let Some(series) = inherited.or_else(|| ran.then(|| Series::new(first))) {
            self.series.entry(key.0.to_owned()).or_default().push(series);
        }
    }

    /// The series that a case on a new release starts from.
    pub(super) fn forerunner(&self, key: Key) -> Option<&Series> {
        let (toolchain, tonight) = (key.2, self.rosters.last()?);
        // Releases that joined the matrix together are siblings, even if one of them first runs the case later.
        let is_sibling = |series: &Series| {
            let then = &self.rosters[series.first_night];
            then.chosen.contains(toolchain)
                || then.others.contains(toolchain) && tonight.chosen.contains(series.key().2)
        };
        let related = self.related(key).filter(|series| !is_sibling(series) && !self.is_replaced(series));
        let related = Vec::from_iter(related.map(|series| (order(series.key().2).1, series)));
        let candidates = related.iter().enumerate().map(|(place, (versions, _))| (versions, place));
        Some(related[forerunner(&order(toolchain).1, candidates)?].1)
    }

    /// Whether its release has left the matrix, and another has run its case since.
    pub(super) fn is_replaced(&self, series: &Series) -> bool {
        !self.is_in_matrix(series)
            && self.related(series.key()).any(|other| other.latest.night > series.latest.night)
    }

    /// The same case on the toolchains whose names differ only in versions.
    fn related<'a>(&'a self, (case, variant, toolchain): Key) -> impl Iterator<Item = &'a Series> + use<'a> {
        let (variant, family) = (variant.to_owned(), order(toolchain).0);
        let of_case = self.series.get(case).into_iter().flatten();
        of_case.filter(move |series| series.key().1 == variant && order(series.key().2).0 == family)
    }
}
