//! A report of a night, against what the nights before it have accepted.

use rankle::CaseResult;

use super::{Against, Change, Report};
use crate::cell::{Absence, Cell};
use crate::change::{Described, Kind};
use crate::history::{Failure, History, Past, Series};
use crate::stale::Survey;
use crate::standard::is_accepted;
use crate::{Runs, counted};

const MOST_NAMES: usize = 6;

impl<'a> Report<'a> {
    /// `runs` are those of the last night of `history`. A `baseline` takes the place of the accepted state.
    pub fn of_night(runs: &'a Runs, history: &'a History, baseline: Option<&'a Runs>) -> Self {
        if baseline.is_some() {
            return Self { history: Some(history), ..Self::new(runs, baseline) };
        }
        let mut report = Self { history: Some(history), ..Self::of(runs, Absence::IsChance) };
        let earlier = history.nights.len().saturating_sub(1);
        report.against = (earlier > 0).then_some(Against::Accepted(earlier));
        for place in 0..report.cells.len() {
            if earlier == 0 {
                report.add_changes(place, failures_of(&report.cells[place], history));
            }
            let Some(series) = report.series(&report.cells[place]) else { continue };
            if let Some(before) = &series.before {
                report.partners[place] = Some(report.old_cells.len());
                report.old_cells.push(before.cell());
            }
            report.add_changes(place, series.changes.clone());
        }
        let absent =
            Vec::from_iter(history.present().into_iter().filter(|series| !history.is_current(series)));
        report.account_for(&absent, history);
        report.sort_changes();
        report.notes.extend(history.notes().iter().cloned());

        let rest =
            absent.iter().filter(|series| history.is_in_matrix(series)).map(|series| series.latest.any());
        let (cells, rest) = (&report.cells, Some(rest.collect()));
        let survey = Survey { cells, rest, used: &history.used_entries, history: Some(history) };
        report.stale = survey.stale_entries(&runs.expectations);
        report
    }

    /// The changes that fail it, to be kept with the night.
    pub fn failures(&self) -> Vec<Failure> {
        let failure = |change: &Change| {
            let CaseResult { case, variant, toolchain, .. } = self.subject(change).worst.clone();
            Failure { case, variant, toolchain, change: change.kind, text: change.text.clone() }
        };
        self.changes.iter().filter(|it| it.kind.fails() && it.now.is_some()).map(failure).collect()
    }

    /// Says what a reader must know of the cases that have run before, and have no result tonight.
    fn account_for(&mut self, absent: &[&'a Series], history: &History) {
        let Some(plan) = &history.plan else { return };
        let mut dropped = Vec::new();
        for series in absent {
            let ((case, variant, toolchain), cell) = (series.key(), series.latest.cell());
            let mut planned = plan.cases.get(toolchain).into_iter().flatten();
            let name = format!("{} on {toolchain}", cell.label());
            if planned.any(|(other, its_variant)| other == case && its_variant == variant) {
                self.old_cells.push(series.accepted().map_or(cell, |accepted| accepted.cell()));
                self.add_missing(self.old_cells.len() - 1, "ran on an earlier night, and has no result now");
            } else if series.is_red() && plan.is_partial && history.is_in_matrix(series) {
                let since = Past::of(series, history).since_text();
                self.notes.push(format!(
                    "{name} was not chosen, and has failed since {since}: {}",
                    series.summary()
                ));
            } else if !plan.is_partial && series.latest.night + 2 == history.nights.len() {
                dropped.push(name);
            }
        }
        if !dropped.is_empty() {
            let count = counted(dropped.len(), "case of the last night has", "cases of the last night have");
            let more = if dropped.len() > MOST_NAMES { ", ..." } else { "" };
            dropped.truncate(MOST_NAMES);
            self.notes
                .push(format!("{count} left the matrix or the catalogue: {}{more}", dropped.join(", ")));
        }
    }
}

/// What failed `cell` when its night had the earlier ones beside it, and has not been accepted since.
fn failures_of(cell: &Cell, history: &History) -> Vec<Described> {
    let is_accepted = |kind: Kind| match kind {
        _ if cell.is_quarantined() => true,
        Kind::NowSkipped => cell.worst.amendment.is_some(),
        Kind::MoreFrequent => cell.worst.amendment.as_ref().is_some_and(|it| it.rate.is_some()),
        _ => !cell.ran() || is_accepted(kind, cell),
    };
    let own = history.plan.iter().flat_map(|plan| &plan.failed).filter(|it| {
        (&it.case, &it.variant, &it.toolchain)
            == (&cell.worst.case, &cell.worst.variant, &cell.worst.toolchain)
    });
    own.filter(|it| !is_accepted(it.change)).map(|it| (it.change, it.text.clone())).collect()
}
