//! What is different between a cell and its counterpart in the baseline.

use std::cmp::Ordering::{Equal, Greater, Less};

use rankle::Verdict;
use serde::{Deserialize, Serialize};

use crate::cell::Cell;
use crate::counted;

/// The kinds of change, most important first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Regression,
    LeakGrew,
    MoreFrequent,
    NowSkipped,
    Missing,
    NowVirtual,
    Fix,
    Accepted,
    Quarantined,
    Different,
    New,
}

impl Kind {
    /// Whether a change of this kind fails the report.
    pub fn fails(self) -> bool {
        self < Self::Fix
    }

    /// Whether the change is in what ran rather than in what the stack did. Such changes often share one cause.
    pub fn is_coverage(self) -> bool {
        matches!(self, Self::NowSkipped | Self::Missing | Self::NowVirtual | Self::New)
    }

    /// The singular and the plural name.
    pub fn nouns(self) -> (&'static str, &'static str) {
        match self {
            Self::Regression => ("regression", "regressions"),
            Self::LeakGrew => ("leak that grew", "leaks that grew"),
            Self::MoreFrequent => ("defect that shows more often", "defects that show more often"),
            Self::NowSkipped => ("case that now skips", "cases that now skip"),
            Self::Missing => ("missing case", "missing cases"),
            Self::NowVirtual => ("case no longer on hardware", "cases no longer on hardware"),
            Self::Fix => ("fix", "fixes"),
            Self::Accepted => ("accepted change", "accepted changes"),
            Self::Quarantined => ("failure in quarantine", "failures in quarantine"),
            Self::Different => ("other change", "other changes"),
            Self::New => ("new case", "new cases"),
        }
    }

    pub fn counted(self, count: usize) -> String {
        counted(count, self.nouns().0, self.nouns().1)
    }
}

/// The kind of a change, and its description.
pub type Described = (Kind, String);

pub fn transition(before: &Cell, now: &Cell) -> String {
    format!("{before} → {now}")
}

/// Classifies how the verdict and outcome changed from `before` to `now`. Both must have run.
pub fn behaviour(before: &Cell, now: &Cell) -> Option<Kind> {
    let is_good = now.is_good();
    // Outcomes sort worst first.
    let outcome = before.outcome.zip(now.outcome).map_or(Equal, |(before, now)| before.cmp(&now));
    let is_same_defect = || {
        let allowed = now.worst.on_record.as_ref().filter(|_| now.worst.verdict == Verdict::Known);
        allowed.zip(before.outcome).is_some_and(|(it, outcome)| it.outcomes.contains(&outcome))
    };
    let kind = match (now.severity().cmp(&before.severity()), outcome) {
        (Greater, _) => Kind::Regression,
        // Reporting an error that the case expects is a worse outcome, but a fix.
        (Less, _) if is_good => Kind::Fix,
        // The case allows both outcomes, and which one occurs is chance.
        (Equal, Greater | Less) if is_good || is_same_defect() => Kind::Different,
        (_, Greater) => Kind::Regression,
        // An inconclusive run does not show that the defect is gone.
        (Less, _) if now.worst.verdict == Verdict::Inconclusive => Kind::Different,
        // The baseline had no outcome, so the defect may be new.
        (Less, _) if before.outcome.is_none() => Kind::Different,
        (Less, _) | (_, Less) => Kind::Fix,
        (Equal, Equal) if before.worst.verdict != now.worst.verdict => Kind::Different,
        (Equal, Equal) => return None,
    };
    // A defect that is absent on one kind of device may still show on the other.
    Some(if kind == Kind::Fix && before.evidence().is_disjoint(&now.evidence()) {
        Kind::Different
    } else {
        kind
    })
}
