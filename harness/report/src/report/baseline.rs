//! A report against a fixed baseline, or against none.

use std::collections::{BTreeMap, BTreeSet};

use super::{Against, Report};
use crate::Runs;
use crate::accepted_state::{AcceptedState, Comparison};
use crate::cell::{Absence, Cell};
use crate::change::Kind;
use crate::pairing::{self, Counterpart};
use crate::stale::Survey;

impl<'a> Report<'a> {
    pub fn new(runs: &'a Runs, baseline: Option<&'a Runs>) -> Self {
        let mut report =
            Self::of(runs, if baseline.is_some() { Absence::IsChance } else { Absence::NeedsAttention });
        baseline.iter().for_each(|baseline| report.pair_with(baseline));
        for place in 0..report.cells.len() {
            let now = &report.cells[place];
            let comparison = match report.counterpart(place) {
                Some(before) if before.ran() && !now.ran() => Comparison::lost(now, Kind::NowSkipped),
                Some(before) if before.ran() => AcceptedState::of(before).compare(before, now),
                Some(_) => Comparison::first(now, Some("skipped before")),
                None => Comparison::first(now, baseline.map(|_| "not in the baseline")),
            };
            report.add_changes(place, comparison.changes);
        }
        report.sort_changes();
        let earlier = baseline.iter().flat_map(|baseline| &baseline.results);
        let used = earlier.filter_map(|result| Some(result.amendment.as_ref()?.line)).collect();
        let survey =
            Survey { cells: &report.cells, rest: baseline.map(|_| Vec::new()), used: &used, history: None };
        report.stale = survey.stale_entries(&runs.expectations);
        report
    }

    fn pair_with(&mut self, baseline: &'a Runs) {
        self.against = Some(Against::Baseline(baseline));
        self.old_cells = Cell::all(&baseline.results, Absence::IsChance);
        let mut counterparts = pairing::counterparts(&self.cells, &self.old_cells);
        for (cell, counterpart) in self.cells.iter().zip(&mut counterparts) {
            // If this toolchain was broken in the baseline, do not compare with another release instead.
            counterpart.take_if(|it| it.candidates > 0 && baseline.is_broken(cell.toolchain()));
        }
        self.notes.extend(self.notes_on(baseline, &counterparts));
        self.counterparts = counterparts.iter().map(|counterpart| counterpart.map(|it| it.place)).collect();

        let paired = BTreeSet::from_iter(self.counterparts.iter().flatten().copied());
        let present = BTreeSet::from_iter(self.cells.iter().map(Cell::toolchain));
        for place in (0..self.old_cells.len()).filter(|place| !paired.contains(place)) {
            let cell = &self.old_cells[place];
            match present.contains(cell.toolchain()) {
                _ if !cell.ran() => {}
                true => self.add_missing(place, "ran in the baseline, and has no result now"),
                false => self.add_missing(place, "the toolchain has no results now"),
            }
        }
    }

    fn notes_on(&self, baseline: &Runs, counterparts: &[Option<Counterpart>]) -> Vec<String> {
        let problems = baseline.problems.iter().map(|problem| &problem.title);
        let mut notes =
            Vec::from_iter(problems.chain(&baseline.notes).map(|text| format!("in the baseline, {text}")));
        if counterparts.iter().flatten().all(|counterpart| !self.old_cells[counterpart.place].ran()) {
            notes.push("no case that is here ran in the baseline, so no outcome was compared".into());
        }
        let mut choices = BTreeMap::new();
        for (cell, counterpart) in self.cells.iter().zip(counterparts) {
            if let Some(counterpart) = counterpart.filter(|counterpart| counterpart.candidates > 1) {
                choices.insert(
                    (cell.toolchain(), self.old_cells[counterpart.place].toolchain()),
                    counterpart.candidates,
                );
            }
        }
        notes.extend(choices.iter().map(|((now, before), count)| {
            format!("{now} is compared with {before}, the nearest of {count} versions in the baseline")
        }));
        notes
    }
}
