//! Checkers: pure functions from a record to what the stack did.

mod data;
mod deaths;
mod ends;
pub(crate) mod expectation;
mod finding;
mod growth;
mod hang;
mod leaks;
mod libraries;
pub(crate) mod neighbours;
mod output;
mod premises;
mod reports;
mod timeline;
mod unnoticed;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use ends::signal_name;
pub use finding::{Finding, FindingKind};
pub(crate) use growth::FEWEST_SAMPLES;
pub use leaks::Leak;
pub(crate) use leaks::sampled;

use crate::diagnosis::diagnose;
use crate::{Outcome, Rank, Record, Resource};

/// All that the checkers make of a record.
#[derive(Debug, Default)]
pub(crate) struct Observations {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Their texts by outcome and rank, since each of thousands of ranks asks what has been found.
    index: BTreeMap<Outcome, BTreeMap<Option<Rank>, BTreeSet<String>>>,
    pub leaks: Vec<Leak>,
    /// Reasons why the record proves nothing.
    pub doubts: Vec<String>,
    /// Why something that the case is about is not judged, though the outcome stands. It can then not pass.
    pub unmeasured: Vec<String>,
    pub warnings: Vec<String>,
    /// What was measured and is no finding, in words.
    pub measured: Vec<String>,
    /// What is no leak and yet cannot be called level, because it rose or could not be judged.
    pub not_level: BTreeSet<Resource>,
    /// Whether the stack raised errors that are no answer to the fault, and so are no findings.
    pub has_unrelated_errors: bool,
    /// Figures for the result's notes.
    pub figures: serde_json::Map<String, serde_json::Value>,
}

impl Observations {
    pub fn of(record: &Record) -> Self {
        Self::beside(record, None)
    }

    /// With the checks that compare it with its `control`.
    pub fn beside(record: &Record, control: Option<&Record>) -> Self {
        let mut seen = Self::default();
        premises::check(record, &mut seen);
        reports::check(record, control, &mut seen);
        // These take into account what those above have found.
        deaths::check(record, &mut seen);
        data::check(record, &mut seen);
        hang::check(record, &mut seen);
        unnoticed::check(record, control, &mut seen);
        output::check(record, control, &mut seen);
        leaks::check(record, &mut seen);
        crate::stacks::hooks().for_each(|stack| stack.check(record, &mut seen));
        libraries::check(record, &mut seen);
        premises::reached_stack(record, &mut seen);
        premises::virtual_limits(record, &mut seen);
        if seen.findings.is_empty() {
            // A mismatch that the stack let pass is then all that there is to say.
            seen.measured.extend(diagnose(record));
        }
        let refusal = record.ranks.iter().find_map(|rank| crate::diagnosis::refusal(&rank.backtrace));
        seen.warnings.extend(refusal.map(|reason| format!("the debugger gave no backtrace: {reason}")));
        seen.findings.sort_by_key(|finding| finding.outcome);
        seen
    }

    pub fn outcome(&self) -> Outcome {
        self.findings.iter().map(|finding| finding.outcome).min().unwrap_or(Outcome::Clean)
    }

    pub fn found(&mut self, kind: FindingKind, rank: Option<Rank>, text: String) {
        self.add(Finding::new(kind, rank, text));
    }

    fn add(&mut self, finding: Finding) {
        let texts = self.index.entry(finding.outcome).or_default().entry(finding.rank).or_default();
        if texts.insert(finding.text.clone()) {
            self.findings.push(finding);
        }
    }

    fn has(&self, outcome: Outcome) -> bool {
        self.index.contains_key(&outcome)
    }

    /// On this rank, or in the job as a whole.
    fn has_on(&self, outcome: Outcome, rank: Rank) -> bool {
        self.index
            .get(&outcome)
            .is_some_and(|ranks| ranks.contains_key(&None) || ranks.contains_key(&Some(rank)))
    }
}
