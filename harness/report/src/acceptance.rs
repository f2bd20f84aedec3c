//! Proposes the entries of `rankle-expectations.toml` that would accept a report's failures, for `rankle accept`.

use std::collections::BTreeSet;

use rankle::expectations::{Accept, Amount, Entry, NamePattern};
use rankle::{CaseResult, Evidence, LeakSizes, Verdict};

use crate::Report;
use crate::cell::Cell;
use crate::change::Kind;

/// What the user asks to accept.
pub struct Request<'a> {
    /// Selects the cases and toolchains.
    pub is_chosen: &'a dyn Fn(&CaseResult) -> bool,
    pub reason: &'a str,
    /// Whether to quarantine the cases, whatever their results.
    pub is_flaky: bool,
    /// Whether the user named the cases, and so means them even if they do not fail the report.
    pub names_cases: bool,
}

/// The entries that answer a [`Request`].
#[derive(Debug, Default)]
pub struct Proposal {
    pub entries: Vec<Entry>,
    /// A sentence for each failure that no entry can accept.
    pub refusals: Vec<String>,
}

/// A cell, with the kinds of its failing changes.
type Candidate<'a> = (&'a Cell<'a>, Vec<Kind>);

pub fn propose(report: &Report, request: &Request) -> Proposal {
    let mut proposal = Proposal::default();
    let problems = report.problems.iter().filter(|_| !request.names_cases);
    proposal.refusals.extend(problems.map(|problem| format!("{}, which no entry can accept", problem.title)));
    for (cell, kinds) in candidates(report, request) {
        let entry = match request.is_flaky {
            true if cell.ran() && !kinds.contains(&Kind::Missing) => {
                Ok(Entry::new(Accept::Flaky, request.reason))
            }
            _ => entry_for(report, cell, &kinds, request.reason),
        };
        match entry {
            Ok(entry) => proposal.add(entry, cell),
            Err(why) => proposal.refusals.push(format!("{} on {} {why}", cell.label(), cell.toolchain())),
        }
    }
    proposal
}

impl Proposal {
    /// Adds `entry` for `cell`. Cases on one toolchain share an entry if it is otherwise equal.
    fn add(&mut self, mut entry: Entry, cell: &Cell) {
        entry.toolchains = vec![NamePattern::exactly(cell.toolchain())];
        // Name the variant too, since the case's name alone would match every variant.
        let case = NamePattern::exactly(&format!("{}/{}", cell.worst.case, cell.worst.variant));
        let is_alike = |other: &&mut Entry| {
            let mut other = (**other).clone();
            other.cases.clear();
            other == entry
        };
        match self.entries.iter_mut().find(is_alike) {
            Some(alike) => alike.cases.push(case),
            None => {
                entry.cases.push(case);
                self.entries.push(entry);
            }
        }
    }
}

/// Returns the selected cells that fail or, if none does, the other cells that the user must have meant.
fn candidates<'a>(report: &'a Report, request: &Request) -> Vec<Candidate<'a>> {
    let present = report.cells.iter().zip(report.changes_by_cell());
    let present = present
        .map(|(cell, changes)| (cell, changes.iter().map(|it| it.kind).filter(|it| it.fails()).collect()));
    let missing =
        report.changes.iter().filter(|it| it.now.is_none()).map(|it| (report.subject(it), vec![it.kind]));
    let chosen = present.chain(missing).filter(|(cell, _): &Candidate| (request.is_chosen)(cell.worst));
    let (failing, others): (Vec<_>, Vec<_>) =
        chosen.partition(|(cell, kinds)| !kinds.is_empty() || cell.needs_attention());
    let is_meant = |(cell, _): &Candidate| match request.is_flaky {
        true => request.names_cases && cell.ran() && !cell.is_quarantined(),
        // Without a baseline or a history, any known defect may be the regression that the user means.
        false => {
            report.history.is_none()
                && report.against.is_none()
                && cell.defects().any(|it| it.amendment.is_none())
        }
    };
    if failing.is_empty() { others.into_iter().filter(is_meant).collect() } else { failing }
}

fn entry_for(report: &Report, cell: &Cell, kinds: &[Kind], reason: &str) -> Result<Entry, &'static str> {
    if kinds.contains(&Kind::Missing) {
        let is_cut_short = report.runs.problems.iter().any(|problem| problem.toolchain.is_none());
        return match is_cut_short || report.runs.is_broken(cell.toolchain()) {
            true => Err("has no result, since its run did not finish"),
            false => Ok(Entry::new(Accept::Skip, reason)),
        };
    }
    if cell.results.iter().any(|result| result.verdict == Verdict::Inconclusive) {
        return Err("is inconclusive, so there is no behaviour to accept; fix the cause, or pass --flaky");
    }
    // An intermittent defect can be open without having shown in this run.
    let series = report.series(cell);
    let first =
        series.filter(|_| kinds.iter().any(|kind| !kind.is_coverage())).map(|series| series.since().cell());
    let shown =
        Some(cell).filter(|cell| cell.shows_defect()).or(first.as_ref().filter(|it| it.shows_defect()));
    let mut entry = match shown {
        Some(shown) => defect(shown, reason),
        None if cell.outcome.is_none() => return Ok(Entry::new(Accept::Skip, reason)),
        None if kinds.contains(&Kind::LeakGrew) => defect(cell, reason),
        None => Entry::new(Accept::Pass, reason),
    };
    let is_on_record = cell.results.iter().any(|it| it.on_record.as_ref().is_some_and(|it| it.intermittent));
    let seen = shown.unwrap_or(cell);
    if kinds.contains(&Kind::MoreFrequent) || seen.varies() && !is_on_record {
        entry.rate = Some(series.and_then(|series| series.raised_rate()).unwrap_or(seen.rate()));
    }
    if entry.accept == Accept::Known || kinds.contains(&Kind::NowVirtual) {
        entry.evidence =
            Some(cell.worst.evidence).filter(|it| *it != Evidence::Cpu && cell.evidence().len() == 1);
    }
    Ok(entry)
}

/// Builds an entry for exactly the defect that `cell` shows, or for the leak that its case expects.
fn defect(cell: &Cell, reason: &str) -> Entry {
    let shown = if cell.shows_defect() { cell.defects().collect() } else { cell.results.clone() };
    let mut entry = Entry::new(Accept::Known, reason);
    // The case's known defect may allow other outcomes, any of which can occur next time.
    let on_record = shown.iter().filter(|it| it.verdict == Verdict::Known).flat_map(|it| &it.on_record);
    entry
        .outcomes
        .extend(on_record.flat_map(|it| &it.outcomes).chain(shown.iter().flat_map(|it| &it.outcome)));
    let leaks = LeakSizes::of(shown.iter().copied());
    entry.leaks = leaks.iter().map(|(resource, size)| (resource, Amount(size))).collect();
    // A known defect is already identified by its case. Any other needs its finding, signal and call.
    if shown.iter().all(|result| result.on_record.is_none() && result.verdict != Verdict::Known) {
        let worst = || shown.iter().map(|result| result.findings.first());
        entry.finding = common_value(worst().map(|finding| finding?.kind));
        entry.signal = common_value(worst().map(|finding| finding?.signal.clone()));
        entry.call = common_value(worst().map(|finding| finding?.call.clone()));
    }
    entry
}

/// Returns the value that all of `values` share, if there is one.
fn common_value<T: Ord>(values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let mut values = BTreeSet::from_iter(values);
    values.pop_first().filter(|_| values.is_empty())?
}
