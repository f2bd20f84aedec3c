//! One suite across the releases of a stack.

use super::{History, Series};
use crate::grouped;
use crate::pairing::order;

/// The latest state of each case of a suite, on each release that has ever run it.
pub struct Releases<'a> {
    pub suite: &'a str,
    /// Toolchains whose names differ only in versions, the oldest first.
    pub toolchains: Vec<&'a str>,
    /// For each case, its label and its series on each of the toolchains.
    pub rows: Vec<(String, Vec<Option<&'a Series>>)>,
}

impl<'a> Releases<'a> {
    /// Builds a table for each suite and stack that has run on several releases.
    pub fn all(history: &'a History) -> Vec<Self> {
        let groups = grouped(history.all(), |series| (series.latest.cell().suite(), order(series.key().2).0));
        groups.iter().map(|group| Self::of(group)).filter(|it| it.toolchains.len() > 1).collect()
    }

    fn of(group: &[&'a Series]) -> Self {
        let mut toolchains = Vec::from_iter(group.iter().map(|series| series.key().2));
        toolchains.sort_by_cached_key(|name| (order(name), *name));
        toolchains.dedup();
        let row = |of_case: Vec<&'a Series>| {
            let on = |toolchain: &&str| of_case.iter().copied().find(|series| series.key().2 == *toolchain);
            (of_case[0].latest.any().label(), toolchains.iter().map(on).collect())
        };
        let cases = grouped(group.iter().copied(), |series| (series.key().0, series.key().1));
        let rows = cases.into_iter().map(row).collect();
        Self { suite: group[0].latest.cell().suite(), toolchains, rows }
    }

    /// Returns a title such as `ucx:: across the releases of openmpi+ucx`.
    pub fn title(&self) -> String {
        format!("{}:: across the releases of {}", self.suite, order(self.toolchains[0]).0.join("+"))
    }
}
