//! Compares runs with earlier ones. A report has all that the output formats show, and says whether it passes.

mod baseline;
mod night;

use std::collections::{BTreeMap, BTreeSet};

use rankle::Verdict;

use crate::cell::{Absence, Cell};
use crate::change::{Described, Kind};
use crate::history::{History, Past, Series, key};
use crate::pairing::{self, Difference};
use crate::{Problem, Runs, counted, grouped};

/// Runs, and what changed since their baseline or their accepted state.
#[derive(Debug)]
pub struct Report<'a> {
    pub(crate) runs: &'a Runs,
    /// What the runs are compared with, if anything.
    pub(crate) against: Option<Against<'a>>,
    /// The nights up to this one, if the runs are a night's.
    pub(crate) history: Option<&'a History>,
    pub(crate) cells: Vec<Cell<'a>>,
    /// The changes, most important first.
    pub(crate) changes: Vec<Change>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<String>,
    /// For each entry of the site's expectations that no longer applies, its line and why.
    pub(crate) stale: BTreeMap<usize, String>,
    old_cells: Vec<Cell<'a>>,
    /// For each cell, the index of the old cell that it is compared with.
    counterparts: Vec<Option<usize>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Against<'a> {
    Baseline(&'a Runs),
    /// The accepted state after this many earlier nights.
    Accepted(usize),
}

impl Against<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Baseline(runs) => runs.name(),
            Self::Accepted(count) => {
                format!("the accepted state after {}", counted(count, "earlier night", "earlier nights"))
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Change {
    pub kind: Kind,
    /// The index of the changed cell, or `None` if its result is missing.
    pub now: Option<usize>,
    before: Option<usize>,
    pub text: String,
    pub versions: Vec<Difference>,
}

/// The changes of one kind. An entry is one change, or all on one toolchain that have the same cause.
pub(crate) struct Section<'a> {
    pub kind: Kind,
    pub title: String,
    pub entries: Vec<Vec<&'a Change>>,
}

impl<'a> Report<'a> {
    /// Creates a report in which nothing is compared yet.
    fn of(runs: &'a Runs, absence: Absence) -> Self {
        let (cells, mut problems) = (Cell::all(&runs.results, absence), runs.problems.clone());
        if !cells.iter().any(Cell::ran) {
            let reason = if cells.is_empty() { "there are no results" } else { "every case was skipped" };
            problems.push(Problem { toolchain: None, title: "nothing ran".into(), reason: reason.into() });
        }
        let (against, history, changes, stale, old_cells) = Default::default();
        let (notes, counterparts) = (runs.notes.clone(), vec![None; cells.len()]);
        Self { runs, against, history, cells, changes, problems, notes, stale, old_cells, counterparts }
    }

    /// Adds the changes of the cell at `place`. Its counterpart must have been set.
    fn add_changes(&mut self, place: usize, changes: Vec<Described>) {
        for (kind, text) in changes {
            let versions =
                self.counterpart(place).map(|it| pairing::differences(it.worst, self.cells[place].worst));
            let (now, before) = (Some(place), self.counterparts[place]);
            self.changes.push(Change { kind, now, before, text, versions: versions.unwrap_or_default() });
        }
    }

    /// Records that the old cell at `place` has no result now, unless the site's expectations skip it.
    fn add_missing(&mut self, place: usize, text: &str) {
        let cell = &self.old_cells[place];
        if !self.runs.expectations.is_left_out(cell.worst) {
            let text = if self.runs.is_broken(cell.toolchain()) { "the toolchain is broken" } else { text };
            let (kind, before) = (Kind::Missing, Some(place));
            self.changes.push(Change { kind, now: None, before, text: text.into(), versions: Vec::new() });
        }
    }

    fn sort_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        changes.sort_by_key(|change| {
            let outcome = self.subject(change).outcome.filter(|_| change.kind == Kind::Regression);
            (change.kind, outcome.is_none(), outcome)
        });
        self.changes = changes;
    }

    /// Returns the history of `cell`, if this report is of a night.
    pub(crate) fn series(&self, cell: &Cell) -> Option<&'a Series> {
        self.history?.find(key(cell.worst))
    }

    pub(crate) fn past(&self, cell: &Cell) -> Option<Past<'a>> {
        let (history, series) = self.history.zip(self.series(cell))?;
        (history.is_current(series) && history.nights.len() > 1).then(|| Past::of(series, history))
    }

    /// Returns a result for each case and toolchain that the report mentions, including the missing ones.
    pub fn subjects(&self) -> Vec<&'a rankle::CaseResult> {
        let missing =
            self.changes.iter().filter(|change| change.now.is_none()).map(|change| self.subject(change));
        self.cells.iter().chain(missing).map(|cell| cell.worst).collect()
    }

    /// A sentence for each entry of the site's expectations that no longer applies.
    pub fn stale_entries(&self) -> Vec<String> {
        let file = rankle::expectations::Expectations::FILE;
        self.stale
            .iter()
            .map(|(line, why)| format!("line {line} of {file} no longer applies: {why}"))
            .collect()
    }

    /// Marks as stale the entries that name a case which is not among `cases`.
    pub fn check_names(&mut self, cases: &[rankle::Case]) {
        self.stale.extend(crate::stale::unknown_cases(&self.runs.expectations, cases));
    }

    /// Whether something ran, no result is lost, no verdict needs attention, and nothing got worse.
    pub fn passes(&self) -> bool {
        self.problems.is_empty()
            && !self.cells.iter().any(Cell::needs_attention)
            && !self.changes.iter().any(|change| change.kind.fails())
    }

    /// The baseline's counterpart of the cell at `place`.
    pub(crate) fn counterpart(&self, place: usize) -> Option<&Cell<'a>> {
        self.counterparts[place].map(|place| &self.old_cells[place])
    }

    pub(crate) fn before(&self, change: &Change) -> Option<&Cell<'a>> {
        change.before.map(|place| &self.old_cells[place])
    }

    /// The cell that changed: the present one, or the baseline's if that is missing.
    pub(crate) fn subject(&self, change: &Change) -> &Cell<'a> {
        let cell = change.now.map(|place| &self.cells[place]).or_else(|| self.before(change));
        cell.expect("a change has a cell on at least one side")
    }

    /// Returns every version that differs between the compared toolchains, whether or not a result changed.
    pub(crate) fn versions(&self) -> BTreeSet<Difference> {
        let pairs =
            self.cells.iter().enumerate().filter_map(|(place, now)| Some((self.counterpart(place)?, now)));
        let pairs = pairs.filter(|(before, now)| before.ran() && now.ran());
        pairs.flat_map(|(before, now)| pairing::differences(before.worst, now.worst)).collect()
    }

    /// For each cell its changes, the most important first.
    pub(crate) fn changes_by_cell(&self) -> Vec<Vec<&Change>> {
        let mut changes = vec![Vec::new(); self.cells.len()];
        self.changes.iter().filter_map(|it| Some((it.now?, it))).for_each(|(at, it)| changes[at].push(it));
        changes
    }

    pub(crate) fn sections(&self) -> Vec<Section<'_>> {
        let sections = self.changes.chunk_by(|a, b| a.kind == b.kind).map(|changes| {
            let kind = changes[0].kind;
            let entries = match kind.is_coverage() {
                true => grouped(changes, |it| (self.subject(it).toolchain(), &it.text)),
                false => changes.iter().map(|change| vec![change]).collect(),
            };
            Section { kind, title: kind.counted(changes.len()), entries }
        });
        sections.collect()
    }

    /// The cells whose verdict needs attention and that are not among the regressions, failures first.
    pub(crate) fn attention(&self) -> Vec<&Cell<'a>> {
        let regressed = |changes: &[&Change]| {
            changes.iter().any(|change| matches!(change.kind, Kind::Regression | Kind::LeakGrew))
        };
        let cells = self.cells.iter().zip(self.changes_by_cell());
        let cells = cells.filter(|(cell, changes)| cell.needs_attention() && !regressed(changes));
        let mut cells = Vec::from_iter(cells.map(|(cell, _)| cell));
        cells.sort_by_key(|cell| (cell.worst.verdict, cell.outcome));
        cells
    }

    pub(crate) fn attention_title(&self, count: usize) -> String {
        let more = if self.changes.iter().any(|it| it.kind == Kind::Regression) { "more " } else { "" };
        counted(count, &format!("{more}case needs attention"), &format!("{more}cases need attention"))
    }

    pub(crate) fn stale_title(&self) -> String {
        counted(self.stale.len(), "stale entry", "stale entries")
    }

    /// Summarizes the report in one line.
    pub(crate) fn headline(&self) -> String {
        let (broken, others): (Vec<_>, Vec<_>) = self.problems.iter().partition(|it| it.toolchain.is_some());
        let broken =
            (!broken.is_empty()).then(|| counted(broken.len(), "broken toolchain", "broken toolchains"));
        let mut parts = Vec::from_iter(broken.into_iter().chain(others.iter().map(|it| it.title.clone())));
        parts.dedup();
        let (bad, harmless): (Vec<_>, Vec<_>) = self.sections().into_iter().partition(|it| it.kind.fails());
        parts.extend(bad.into_iter().map(|section| section.title));
        parts.extend(
            Some(self.attention().len()).filter(|count| *count > 0).map(|it| self.attention_title(it)),
        );
        parts.extend(harmless.into_iter().map(|section| section.title));
        parts.extend((!self.stale.is_empty()).then(|| self.stale_title()));
        match (parts.is_empty(), &self.against) {
            (false, _) => parts.join(", "),
            (true, Some(_)) => "nothing changed".into(),
            (true, None) => "nothing needs attention".into(),
        }
    }

    pub(crate) fn status(&self) -> &'static str {
        if self.passes() { "Passed" } else { "Failed" }
    }

    /// How many results have each verdict that occurs.
    pub(crate) fn tally(&self) -> BTreeMap<Verdict, usize> {
        let mut tally = BTreeMap::new();
        self.runs.results.iter().for_each(|result| *tally.entry(result.verdict).or_default() += 1);
        tally
    }
}

impl Change {
    /// Describes the versions that differ, or says that none does. Returns `None` if there is nothing to compare.
    pub fn versions_text(&self) -> Option<String> {
        match &self.versions[..] {
            [] => (!self.kind.is_coverage() && self.before.is_some()).then(|| "same versions".into()),
            versions => Some(Vec::from_iter(versions.iter().map(ToString::to_string)).join(", ")),
        }
    }
}
