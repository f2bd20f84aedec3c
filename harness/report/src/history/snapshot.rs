//! The results of one case on one toolchain and one night.

use std::sync::Arc;

use rankle::expectations::Expectations;
use rankle::{CaseResult, Verdict};

use super::key;
use crate::cell::Cell;
use crate::grouped;

#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The night's index in the history.
    pub night: usize,
    /// Whether the case was planned but has no result. `results` then holds a synthetic skip.
    pub is_missing: bool,
    results: Arc<[CaseResult]>,
}

impl Snapshot {
    pub fn all(night: usize, results: Vec<CaseResult>) -> Vec<Self> {
        let cells = grouped(0..results.len(), |place| key(&results[*place]));
        let mut results = Vec::from_iter(results.into_iter().map(Some));
        let snapshot = |places: Vec<usize>| {
            let results = places.into_iter().flat_map(|place| results[place].take()).collect();
            Self { night, is_missing: false, results }
        };
        cells.into_iter().map(snapshot).collect()
    }

    /// Makes the snapshot for a case that has an `earlier` result, but none on `toolchain` in this night.
    pub fn missing(night: usize, earlier: &CaseResult, toolchain: &str, expectations: &Expectations) -> Self {
        let mut result = earlier.clone();
        if result.toolchain != toolchain {
            (result.toolchain, result.packages, result.container, result.rerun) =
                (toolchain.into(), vec![], None, None);
        }
        (result.outcome, result.amendment, result.on_record, result.leaks, result.record) =
            Default::default();
        (result.verdict, result.reason) =
            (Verdict::Skip, "ran on an earlier night, and has no result now".into());
        expectations.amend(&mut result);
        Self { night, is_missing: true, results: [result].into() }
    }

    pub fn cell(&self) -> Cell<'_> {
        Cell::kept(&self.results)
    }

    /// Returns one of the results, for the fields that all of them share.
    pub fn any(&self) -> &CaseResult {
        &self.results[0]
    }

    /// Masks any secrets that an earlier release of rankle left in the results.
    pub fn mask_secrets(&mut self) {
        self.results = self.results.iter().cloned().map(CaseResult::with_secrets_masked).collect();
    }
}
