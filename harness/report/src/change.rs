//! What is different between a cell and its counterpart in the baseline.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::collections::BTreeSet;

use rankle::{Evidence, Outcome, Resource, Verdict};
use serde::Serialize;

use crate::cell::{Cell, severity};
use crate::counted;

/// In the order in which a reader should learn of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Regression,
    LeakGrew,
    NowSkipped,
    Missing,
    NowVirtual,
    Fix,
    Different,
    New,
}

impl Kind {
    /// Whether it fails a report.
    pub fn fails(self) -> bool {
        self < Self::Fix
    }

    /// Whether it is about what ran and not about what the stack did. Many of those have one cause.
    pub fn is_coverage(self) -> bool {
        matches!(self, Self::NowSkipped | Self::Missing | Self::NowVirtual | Self::New)
    }

    /// For one, and for several.
    pub fn nouns(self) -> (&'static str, &'static str) {
        match self {
            Self::Regression => ("regression", "regressions"),
            Self::LeakGrew => ("leak that grew", "leaks that grew"),
            Self::NowSkipped => ("case that now skips", "cases that now skip"),
            Self::Missing => ("missing case", "missing cases"),
            Self::NowVirtual => ("case no longer on hardware", "cases no longer on hardware"),
            Self::Fix => ("fix", "fixes"),
            Self::Different => ("other change", "other changes"),
            Self::New => ("new case", "new cases"),
        }
    }

    pub fn counted(self, count: usize) -> String {
        counted(count, self.nouns().0, self.nouns().1)
    }
}

/// Each change from `before` to `now`, with a few words on it.
pub fn between(before: Option<&Cell>, now: &Cell) -> Vec<(Kind, String)> {
    let Some(before) = before.filter(|before| before.ran()) else {
        let was = if before.is_some() { "skipped before" } else { "not in the baseline" };
        return Vec::from_iter(now.ran().then(|| (Kind::New, was.to_owned())));
    };
    if !now.ran() {
        return vec![(Kind::NowSkipped, now.worst.reason.clone())];
    }
    // What one kind of device no longer shows, the other may still.
    let is_comparable = !before.evidence().is_disjoint(&now.evidence());
    let behaviour = behaviour(before, now).map(|kind| match kind {
        Kind::Fix if !is_comparable => (Kind::Different, transition(before, now)),
        _ => (kind, transition(before, now)),
    });
    let mut changes = Vec::from_iter(behaviour);
    // A leak that came or went has been named already.
    if changes.is_empty() || before.outcome == now.outcome {
        changes.extend(leaks(before, now));
    }
    if before.evidence().contains(&Evidence::Hardware) && !now.evidence().contains(&Evidence::Hardware) {
        changes.push((Kind::NowVirtual, format!("hardware → {}", now.evidence_text())));
    }
    changes
}

pub fn transition(before: &Cell, now: &Cell) -> String {
    format!("{before} → {now}")
}

fn behaviour(before: &Cell, now: &Cell) -> Option<Kind> {
    let worst = |cell: &Cell| cell.results.iter().map(|it| severity(it.verdict)).max();
    let is_good = worst(now) == Some(severity(Verdict::Pass));
    // Outcomes sort worst first.
    let outcome = before.outcome.zip(now.outcome).map_or(Equal, |(before, now)| before.cmp(&now));
    match (worst(now).cmp(&worst(before)), outcome) {
        (Greater, _) => Some(Kind::Regression),
        // An error that should have been raised all along is a worse outcome and a better behaviour.
        (Less, _) if is_good => Some(Kind::Fix),
        // Many cases allow both, and which comes is chance.
        (Equal, Greater | Less) if is_good && before.outcome.min(now.outcome) == Some(Outcome::Reported) => {
            Some(Kind::Different)
        }
        (_, Greater) => Some(Kind::Regression),
        // It may fail as before, for all that the run shows.
        (Less, _) if now.worst.verdict == Verdict::Inconclusive => Some(Kind::Different),
        // The defect may be new, for all that the baseline shows.
        (Less, _) if before.outcome.is_none() => Some(Kind::Different),
        (Less, _) | (_, Less) => Some(Kind::Fix),
        (Equal, Equal) => (before.worst.verdict != now.worst.verdict).then_some(Kind::Different),
    }
}

/// A leak's size for each round, and in all.
type Size = (u64, u64);

/// Only sizes that were measured on the same kind of device are compared.
fn leaks(before: &Cell, now: &Cell) -> Vec<(Kind, String)> {
    let mut changes = Vec::new();
    for &evidence in before.evidence().intersection(&now.evidence()) {
        let [old, new] = [before, now].map(|cell| {
            let results = cell.results.iter().filter(|result| result.evidence == evidence);
            Vec::from_iter(results.flat_map(|result| &result.leaks))
        });
        for resource in BTreeSet::from_iter(new.iter().map(|leak| leak.resource)) {
            let [from, to] = [&old, &new].map(|leaks| {
                leaks.iter().filter(|it| it.resource == resource).map(|it| (it.per_round, it.total)).max()
            });
            // Resident memory follows other leaks, and crosses its threshold now and then.
            if from.is_none() && (resource == Resource::Rss && !old.is_empty() || before.outcome.is_none()) {
                continue;
            }
            let kind = match (from, to.unwrap_or_default()) {
                (None, _) => Kind::LeakGrew,
                (Some(from), to) if exceeds(resource, to, from) => Kind::LeakGrew,
                (Some(from), to) if exceeds(resource, from, to) => Kind::Fix,
                _ => continue,
            };
            let [from, to] = [from, to].map(|size| size.map_or("none".into(), |it| resource.amount(it.0)));
            let unit = if resource == Resource::Shm { "left" } else { "a round" };
            changes.push((kind, format!("{resource}: {from} → {to} {unit}")));
        }
    }
    changes
}

/// By more than a quarter, and by more than the resource's grain.
fn exceeds(resource: Resource, large: Size, small: Size) -> bool {
    let by_a_quarter = |large: u64, small: u64| large.saturating_sub(small) > small / 4;
    let grain = match resource {
        Resource::Heap => 16,
        Resource::Rss => 4096,
        _ if resource.is_bytes() => 512,
        // A count for each round is rounded up, so 1 and 2 may be next to nothing apart.
        _ if by_a_quarter(large.1, small.1) => 1,
        _ => 2,
    };
    by_a_quarter(large.0, small.0) && large.0 - small.0 >= grain
}
