//! One case on one toolchain, with all its repeats.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use rankle::expectations::{Accept, Rate};
use rankle::{CaseResult, Evidence, LeakSizes, Outcome, Verdict};

use crate::grouped;

/// The results of one case on one toolchain. The worst repeat counts, so a rare defect is not averaged away.
#[derive(Debug)]
pub struct Cell<'a> {
    pub results: Vec<&'a CaseResult>,
    /// The worst result, which represents the cell.
    pub worst: &'a CaseResult,
    /// The worst outcome of any repeat.
    pub outcome: Option<Outcome>,
    absence: Absence,
}

/// How to treat a run in which a known intermittent defect did not show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// There is nothing to compare with, so the verdict `fixed` stands.
    NeedsAttention,
    /// The run only counts towards the defect's rate.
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
    /// Groups `results` into cells, sorted by case (default variant first) and then by toolchain.
    pub fn all(results: &'a [CaseResult], absence: Absence) -> Vec<Self> {
        let groups = grouped(results, |it| (&it.case, &it.variant, &it.toolchain));
        let mut cells = Vec::from_iter(groups.into_iter().map(|results| Self::new(results, absence)));
        cells.sort_by_cached_key(|cell| {
            (&cell.worst.case, cell.label(), crate::pairing::order(cell.toolchain()))
        });
        cells
    }

    /// Makes a cell of `results`, which must not be empty.
    pub fn new(results: Vec<&'a CaseResult>, absence: Absence) -> Self {
        let worst = results.iter().copied().min_by_key(|it| {
            let leak = it.leaks.first().map(|leak| leak.per_round);
            (!absence.needs_attention(it), Reverse(severity(it.verdict)), it.outcome, Reverse(leak))
        });
        let outcome = results.iter().filter_map(|it| it.outcome).min();
        Self { worst: worst.expect("a cell has a result"), outcome, results, absence }
    }

    /// Makes a cell of results that a history has kept.
    pub fn kept(results: &'a [CaseResult]) -> Self {
        Self::new(results.iter().collect(), Absence::IsChance)
    }

    pub fn label(&self) -> String {
        self.worst.label()
    }

    /// The part of the case's name before `::`.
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

    /// The severity of the worst verdict. A defect that merely leaks more than the site accepts still counts as
    /// known.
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

    /// Whether the cell can become the accepted state that later nights are compared with.
    pub fn can_be_accepted(&self) -> bool {
        self.ran()
            && !self.results.iter().any(|it| matches!(it.verdict, Verdict::Fail | Verdict::Inconclusive))
    }

    /// The results that show a defect, known or not.
    pub fn defects(&self) -> impl Iterator<Item = &'a CaseResult> {
        let shows =
            |it: &&CaseResult| matches!(it.verdict, Verdict::Known | Verdict::Fail) && it.outcome.is_some();
        self.results.iter().copied().filter(shows)
    }

    pub fn shows_defect(&self) -> bool {
        self.defects().next().is_some()
    }

    /// How often a defect showed. An intermittent defect is retried until it shows, and each attempt counts.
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

    /// Whether the defect is declared intermittent, or showed in only some of the runs.
    pub fn is_flaky(&self) -> bool {
        self.is_intermittent() || self.varies()
    }

    /// The rate that the site accepts.
    pub fn stated_rate(&self) -> Option<Rate> {
        self.results.iter().find_map(|result| result.amendment.as_ref()?.rate)
    }

    /// The sizes of the leaks, for each kind of evidence.
    pub fn leaks(&self) -> BTreeMap<Evidence, LeakSizes> {
        let on = |evidence| LeakSizes::of(self.results.iter().copied().filter(|it| it.evidence == evidence));
        self.evidence().into_iter().map(|evidence| (evidence, on(evidence))).collect()
    }

    /// The kinds of evidence that the case ran on or, if it was skipped, would have run on.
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

    /// The cell's unique name in a URL fragment: `case/variant@toolchain`.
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

/// Formats as `known (leak)` or `fail (hang) in 2 of 20`.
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
