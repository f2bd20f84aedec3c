//! Runs held against a baseline: all that the formats show, and whether it passes.

use std::collections::{BTreeMap, BTreeSet};

use rankle::Verdict;

use crate::cell::Cell;
use crate::change::{self, Kind};
use crate::pairing::{self, Difference, Partner};
use crate::{Problem, Runs, counted, grouped};

/// Runs, and what changed since their baseline.
#[derive(Debug)]
pub struct Report<'a> {
    pub(crate) runs: &'a Runs,
    pub(crate) baseline: Option<&'a Runs>,
    pub(crate) cells: Vec<Cell<'a>>,
    /// The most important first.
    pub(crate) changes: Vec<Change>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<String>,
    old_cells: Vec<Cell<'a>>,
    partners: Vec<Option<Partner>>,
}

#[derive(Debug)]
pub(crate) struct Change {
    pub kind: Kind,
    /// The place of its cell, unless that is missing.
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
    pub fn new(runs: &'a Runs, baseline: Option<&'a Runs>) -> Self {
        let cells = Cell::all(&runs.results);
        let old_cells = baseline.map_or(Vec::new(), |baseline| Cell::all(&baseline.results));
        let mut partners = pairing::partners(&cells, &old_cells);
        for (cell, partner) in cells.iter().zip(&mut partners) {
            // Its sibling was no forerunner: the baseline meant to have both.
            partner
                .take_if(|it| it.candidates > 0 && baseline.is_some_and(|it| it.is_broken(cell.toolchain())));
        }
        let (problems, notes) = (runs.problems.clone(), runs.notes.clone());
        let mut report =
            Self { runs, baseline, cells, old_cells, partners, problems, notes, changes: vec![] };
        if !report.cells.iter().any(Cell::ran) {
            let reason =
                if runs.results.is_empty() { "there are no results" } else { "every case was skipped" };
            report.problems.push(Problem {
                toolchain: None,
                title: "nothing ran".into(),
                reason: reason.into(),
            });
        }
        if let Some(baseline) = baseline {
            report.changes = report.compare();
            report.notes.extend(report.notes_on(baseline));
        }
        report
    }

    fn compare(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (place, (now, partner)) in self.cells.iter().zip(&self.partners).enumerate() {
            let before = self.partner(place);
            changes.extend(change::between(before, now).into_iter().map(|(kind, text)| Change {
                kind,
                text,
                now: Some(place),
                before: partner.map(|partner| partner.place),
                versions: before.map_or(Vec::new(), |before| pairing::differences(before.worst, now.worst)),
            }));
        }
        let paired = BTreeSet::from_iter(self.partners.iter().flatten().map(|partner| partner.place));
        let present = BTreeSet::from_iter(self.cells.iter().map(Cell::toolchain));
        for (place, cell) in self.old_cells.iter().enumerate() {
            if !cell.ran() || paired.contains(&place) {
                continue;
            }
            let text = match (self.runs.is_broken(cell.toolchain()), present.contains(cell.toolchain())) {
                (true, _) => "the toolchain is broken",
                (false, true) => "ran in the baseline, and has no result now",
                (false, false) => "the toolchain has no results now",
            };
            let (kind, before) = (Kind::Missing, Some(place));
            changes.push(Change { kind, now: None, before, text: text.into(), versions: Vec::new() });
        }
        changes.sort_by_key(|change| {
            let outcome = self.subject(change).outcome.filter(|_| change.kind == Kind::Regression);
            (change.kind, outcome.is_none(), outcome)
        });
        changes
    }

    fn notes_on(&self, baseline: &Runs) -> Vec<String> {
        let problems = baseline.problems.iter().map(|problem| &problem.title);
        let mut notes =
            Vec::from_iter(problems.chain(&baseline.notes).map(|text| format!("in the baseline, {text}")));
        if self.partners.iter().flatten().all(|partner| !self.old_cells[partner.place].ran()) {
            notes.push("no case that is here ran in the baseline, so no outcome was compared".into());
        }
        let mut choices = BTreeMap::new();
        for (cell, partner) in self.cells.iter().zip(&self.partners) {
            if let Some(partner) = partner.filter(|partner| partner.candidates > 1) {
                choices.insert(
                    (cell.toolchain(), self.old_cells[partner.place].toolchain()),
                    partner.candidates,
                );
            }
        }
        notes.extend(choices.iter().map(|((now, before), count)| {
            format!("{now} is held against {before}, the nearest of {count} versions in the baseline")
        }));
        notes
    }

    /// Whether something ran, no result is lost, no verdict needs attention, and nothing got worse.
    pub fn passes(&self) -> bool {
        self.problems.is_empty()
            && !self.cells.iter().any(Cell::needs_attention)
            && !self.changes.iter().any(|change| change.kind.fails())
    }

    /// The baseline's counterpart of the cell at `place`.
    pub(crate) fn partner(&self, place: usize) -> Option<&Cell<'a>> {
        self.partners[place].map(|partner| &self.old_cells[partner.place])
    }

    pub(crate) fn before(&self, change: &Change) -> Option<&Cell<'a>> {
        change.before.map(|place| &self.old_cells[place])
    }

    /// The cell that changed: the present one, or the baseline's if that is missing.
    pub(crate) fn subject(&self, change: &Change) -> &Cell<'a> {
        let cell = change.now.map(|place| &self.cells[place]).or_else(|| self.before(change));
        cell.expect("a change has a cell on at least one side")
    }

    /// All that differs between the stacks that were compared, whether or not a result changed.
    pub(crate) fn versions(&self) -> BTreeSet<Difference> {
        let pairs =
            self.cells.iter().enumerate().filter_map(|(place, now)| Some((self.partner(place)?, now)));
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
        let regressed = |changes: &[&Change]| changes.iter().any(|change| change.kind == Kind::Regression);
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

    /// All that matters, in one line.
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
        match (parts.is_empty(), self.baseline) {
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
    /// The versions that differ, or that none does. `None` where there is nothing to compare.
    pub fn versions_text(&self) -> Option<String> {
        match &self.versions[..] {
            [] => (!self.kind.is_coverage()).then(|| "same versions".into()),
            versions => Some(Vec::from_iter(versions.iter().map(ToString::to_string)).join(", ")),
        }
    }
}
