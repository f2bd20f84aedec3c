//! One case on one toolchain, with all its repeats.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use rankle::expectations::{Accept, Rate};
use rankle::{CaseResult, Evidence, LeakSizes, Outcome, Verdict};

use crate::grouped;

/// Repeats count as their worst, so a defect that shows once in twenty is not averaged away.
#[derive(Debug)]
pub struct Cell<'a> {
    pub results: Vec<&'a CaseResult>,
    /// The result that speaks for them.
    pub worst: &'a CaseResult,
    /// The worst of any.
    pub outcome: Option<Outcome>,
    absence: Absence,
}

/// What to make of a run in which an intermittent defect on record did not show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// With nothing to compare, its verdict `fixed` stands.
    NeedsAttention,
    /// It only counts towards the defect's rate.
    IsChance,
}

impl Absence {
    fn needs_attention(self, result: &CaseResult) -> bool {
        let is_chance =
            self == Self::IsChance && result.verdict == Verdict::Fixed && result.is_intermittent();
        result.needs_attention() && !is_chance
    }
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
    pub fn all(results: &'a [CaseResult], absence: Absence) -> Vec<Self> {
        let groups = grouped(results, |it| (&it.case, &it.variant, &it.toolchain));
        let mut cells = Vec::from_iter(groups.into_iter().map(|results| Self::new(results, absence)));
        cells.sort_by_cached_key(|cell| {
            (&cell.worst.case, cell.label(), crate::pairing::order(cell.toolchain()))
        });
        cells
    }

    /// Of `results`, which are not empty.
    pub fn new(results: Vec<&'a CaseResult>, absence: Absence) -> Self {
        let worst = results.iter().copied().min_by_key(|it| {
            let leak = it.leaks.first().map(|leak| leak.per_round);
            (!absence.needs_attention(it), Reverse(severity(it.verdict)), it.outcome, Reverse(leak))
        });
        let outcome = results.iter().filter_map(|it| it.outcome).min();
        Self { worst: worst.expect("a cell has a result"), outcome, results, absence }
    }

    /// Of results that a history has kept.
    pub fn kept(results: &'a [CaseResult]) -> Self {
        Self::new(results.iter().collect(), Absence::IsChance)
    }

    pub fn label(&self) -> String {
        self.worst.label()
    }

    /// The start of its case's name.
    pub fn suite(&self) -> &'a str {
        self.worst.case.split_once("::").map_or("other", |(suite, _)| suite)
    }

    pub fn toolchain(&self) -> &'a str {
        &self.worst.toolchain
    }

    pub fn ran(&self) -> bool {
        self.worst.verdict != Verdict::Skip
    }

    pub fn needs_attention(&self) -> bool {
        self.absence.needs_attention(self.worst)
    }

    pub fn is_quarantined(&self) -> bool {
        self.results.iter().any(|result| result.is_quarantined())
    }

    pub fn is_intermittent(&self) -> bool {
        self.results.iter().any(|result| result.is_intermittent())
    }

    /// That of its worst verdict. A defect that only leaks more than the site accepts is still the same defect.
    pub fn severity(&self) -> u8 {
        let of_result = |result: &&CaseResult| match &result.amendment {
            Some(it) if it.accept == Accept::Known && result.verdict == Verdict::Fail => {
                severity(Verdict::Known)
            }
            _ => severity(result.verdict),
        };
        self.results.iter().map(of_result).max().unwrap_or_default()
    }

    /// Whether every run had the good behaviour.
    pub fn is_good(&self) -> bool {
        self.severity() == severity(Verdict::Pass)
    }

    /// Whether it can be what later nights are held against.
    pub fn can_be_accepted(&self) -> bool {
        self.ran()
            && !self.results.iter().any(|it| matches!(it.verdict, Verdict::Fail | Verdict::Inconclusive))
    }

    /// Its results that show a defect, on record or not.
    pub fn defects(&self) -> impl Iterator<Item = &'a CaseResult> {
        let shows =
            |it: &&CaseResult| matches!(it.verdict, Verdict::Known | Verdict::Fail) && it.outcome.is_some();
        self.results.iter().copied().filter(shows)
    }

    pub fn shows_defect(&self) -> bool {
        self.defects().next().is_some()
    }

    /// How often a defect showed. An intermittent one is tried until it does, and each attempt counts.
    pub fn rate(&self) -> Rate {
        let runs = |it: &&CaseResult| 1 + if it.is_intermittent() { it.earlier_attempts.len() } else { 0 };
        let runs: usize = self.results.iter().filter(|it| it.outcome.is_some()).map(runs).sum();
        Rate { shown: self.defects().count() as u32, runs: runs as u32 }
    }

    /// Whether some runs show a defect, and others do not.
    pub fn varies(&self) -> bool {
        let Rate { shown, runs } = self.rate();
        0 < shown && shown < runs
    }

    /// Whether its defect is said to be intermittent, or is seen to be.
    pub fn comes_and_goes(&self) -> bool {
        self.is_intermittent() || self.varies()
    }

    /// The rate that the site accepts.
    pub fn stated_rate(&self) -> Option<Rate> {
        self.results.iter().find_map(|result| result.amendment.as_ref()?.rate)
    }

    /// Its leaks on each kind of evidence that it has.
    pub fn leaks(&self) -> BTreeMap<Evidence, LeakSizes> {
        let on = |evidence| LeakSizes::of(self.results.iter().copied().filter(|it| it.evidence == evidence));
        self.evidence().into_iter().map(|evidence| (evidence, on(evidence))).collect()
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
