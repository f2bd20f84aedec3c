//! What an entry does to a result.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Accept, Entry, Rate};
use crate::{CaseResult, Evidence, LeakSizes, Outcome, Verdict};

/// The entry that applies to a result, and the verdict that the result had without it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Amendment {
    /// The line at which the entry starts in its file.
    pub line: usize,
    /// What the entry accepts.
    pub accept: Accept,
    /// The entry's reason.
    pub reason: String,
    /// The evidence that the entry names.
    pub evidence: Option<Evidence>,
    /// Whether the entry limits the size of the leaks.
    pub has_sizes: bool,
    /// How often the entry allows the defect to show.
    pub rate: Option<Rate>,
    /// The verdict without the entry.
    pub judged_verdict: Verdict,
    judged_outcome: Option<Outcome>,
    judged_reason: String,
}

impl Amendment {
    pub(super) fn apply(entry: &Entry, result: &mut CaseResult) {
        let amendment = Self {
            line: entry.line,
            accept: entry.accept,
            reason: entry.reason.clone(),
            evidence: entry.evidence,
            has_sizes: !entry.leaks.is_empty(),
            rate: entry.rate,
            judged_verdict: result.verdict,
            judged_outcome: result.outcome,
            judged_reason: result.reason.clone(),
        };
        let failure = match (entry.accept, result.verdict) {
            (Accept::Known, _) => excess(entry, result),
            (Accept::Pass, Verdict::Known) => Some("the site holds this defect to be fixed".into()),
            _ => None,
        };
        match (failure, entry.accept, result.verdict) {
            (Some(failure), ..) => {
                (result.verdict, result.reason) = (Verdict::Fail, format!("{failure}: {}", result.reason));
            }
            (_, Accept::Skip, _) => {
                (result.verdict, result.outcome, result.reason) = (Verdict::Skip, None, entry.why_left_out());
            }
            (_, Accept::Known, Verdict::Fail) => result.verdict = Verdict::Known,
            (_, Accept::Known | Accept::Pass, Verdict::Fixed) => result.verdict = Verdict::Pass,
            _ => {}
        }
        result.amendment = Some(amendment);
    }

    pub(super) fn undo(result: &mut CaseResult) {
        if let Some(it) = result.amendment.take() {
            (result.verdict, result.outcome, result.reason) =
                (it.judged_verdict, it.judged_outcome, it.judged_reason);
        }
    }
}

impl Entry {
    pub(crate) fn why_left_out(&self) -> String {
        format!("the site leaves it out: {}", self.reason)
    }
}

/// Describes the excess, if `result` leaks more than `entry` accepts.
fn excess(entry: &Entry, result: &CaseResult) -> Option<String> {
    let accepted = LeakSizes::stated(entry.leaks.iter().map(|(resource, amount)| (*resource, amount.0)));
    let resource = LeakSizes::of([result]).beyond(&accepted).next().filter(|_| !entry.leaks.is_empty())?;
    Some(match accepted.per_round(resource) {
        Some(size) => format!("it leaks more than the accepted {}", resource.amount(size)),
        None => format!("no leak of {resource} is accepted"),
    })
}

impl fmt::Display for Amendment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = super::Expectations::FILE;
        write!(f, "as {}, by line {} of {file}: {}", self.accept, self.line, self.reason)
    }
}
