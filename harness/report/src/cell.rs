//! One case on one toolchain, with all its repeats.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::{self, Write};

use rankle::{CaseResult, Evidence, Outcome, Verdict};

use crate::grouped;

/// Repeats count as their worst, so a defect that shows once in twenty is not averaged away.
#[derive(Debug)]
pub struct Cell<'a> {
    pub results: Vec<&'a CaseResult>,
    /// The result that speaks for them.
    pub worst: &'a CaseResult,
    /// The worst of any.
    pub outcome: Option<Outcome>,
}

/// How far a verdict is from the good behaviour.
pub fn severity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Skip => 0,
        Verdict::Pass | Verdict::Fixed => 1,
        Verdict::Known => 2,
        Verdict::Inconclusive => 3,
        Verdict::Fail => 4,
    }
}

impl<'a> Cell<'a> {
    /// By case, with the default variant first, and then by toolchain. Jobs finish in any order.
    pub fn all(results: &'a [CaseResult]) -> Vec<Self> {
        let groups = grouped(results, |it| (&it.case, &it.variant, &it.toolchain));
        let mut cells = Vec::from_iter(groups.into_iter().filter_map(Self::new));
        cells.sort_by_cached_key(|cell| {
            (&cell.worst.case, cell.label(), crate::pairing::order(cell.toolchain()))
        });
        cells
    }

    fn new(results: Vec<&'a CaseResult>) -> Option<Self> {
        let worst = *results.iter().min_by_key(|it| {
            let leak = it.leaks.first().map(|leak| leak.per_round);
            (it.verdict.is_ok(), Reverse(severity(it.verdict)), it.outcome, Reverse(leak))
        })?;
        Some(Self { worst, outcome: results.iter().filter_map(|it| it.outcome).min(), results })
    }

    pub fn label(&self) -> String {
        self.worst.label()
    }

    pub fn toolchain(&self) -> &'a str {
        &self.worst.toolchain
    }

    pub fn ran(&self) -> bool {
        self.worst.verdict != Verdict::Skip
    }

    pub fn needs_attention(&self) -> bool {
        !self.worst.verdict.is_ok()
    }

    /// What it ran on, or would have.
    pub fn evidence(&self) -> BTreeSet<Evidence> {
        let counts = |result: &&&CaseResult| result.verdict != Verdict::Skip || !self.ran();
        self.results.iter().filter(counts).map(|result| result.evidence).collect()
    }

    pub fn evidence_text(&self) -> String {
        Vec::from_iter(self.evidence().into_iter().map(Evidence::name)).join(", ")
    }

    /// How many repeats are like the worst.
    pub fn like_worst(&self) -> usize {
        let state = |result: &CaseResult| (result.verdict, result.outcome);
        self.results.iter().filter(|result| state(result) == state(self.worst)).count()
    }

    /// Its name in a URL's fragment, `case/variant@toolchain`. No two cells have the same.
    pub fn anchor(&self) -> String {
        let plain = |text: &str| {
            text.bytes().fold(String::new(), |mut plain, byte| {
                let _ = match byte.is_ascii_alphanumeric() || b"_-.:+".contains(&byte) {
                    true => plain.write_char(byte.into()),
                    false => write!(plain, "~{byte:02x}"),
                };
                plain
            })
        };
        let CaseResult { case, variant, toolchain, .. } = self.worst;
        let variant = if self.label() == *case { String::new() } else { format!("/{}", plain(variant)) };
        format!("{}{variant}@{}", plain(case), plain(toolchain))
    }
}

/// Such as `known (leak)`, or `fail (hang) in 2 of 20`.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.worst.verdict)?;
        self.worst.outcome.iter().try_for_each(|outcome| write!(f, " ({outcome})"))?;
        if self.results.len() > 1 {
            write!(f, " in {} of {}", self.like_worst(), self.results.len())?;
        }
        let other = self.outcome.filter(|_| self.outcome != self.worst.outcome);
        other.iter().try_for_each(|outcome| write!(f, ", and {outcome} in another"))
    }
}
