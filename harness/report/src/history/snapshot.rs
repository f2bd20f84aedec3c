//! The results of one case on one toolchain and one night.

use std::sync::Arc;

use rankle::expectations::Expectations;
use rankle::{CaseResult, Verdict};

use super::key;
use crate::cell::Cell;
use crate::grouped;

#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The night's place in the history.
    pub night: usize,
    /// Whether the case was to run and has no result. A made-up skip then stands for it.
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

    /// That of the case of an `earlier` result, which has none on `toolchain` now.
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

    /// Any of its results, for what they all share.
    pub fn any(&self) -> &CaseResult {
        &self.results[0]
    }

    /// Masks the secrets that an earlier release left in its results.
    pub fn mask_secrets(&mut self) {
        self.results = self.results.iter().cloned().map(CaseResult::with_secrets_masked).collect();
    }
}
