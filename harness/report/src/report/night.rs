//! A report of a night, against what the nights before it have accepted.

use rankle::CaseResult;

use super::{Against, Change, Report};
use crate::accepted_state::is_accepted;
use crate::cell::{Absence, Cell};
use crate::change::{Described, Kind};
use crate::history::{Failure, History, Past, Series, key};
use crate::stale::Survey;
use crate::{Runs, counted};

const MOST_NAMES: usize = 6;

impl<'a> Report<'a> {
    /// Reports on `runs`, the last night of `history`. If a `baseline` is given, it replaces the accepted state.
    pub fn of_night(runs: &'a Runs, history: &'a History, baseline: Option<&'a Runs>) -> Self {
        if baseline.is_some() {
            return Self { history: Some(history), ..Self::new(runs, baseline) };
        }
        let mut report = Self { history: Some(history), ..Self::of(runs, Absence::IsChance) };
        let earlier = history.nights.len().saturating_sub(1);
        report.against = (earlier > 0).then_some(Against::Accepted(earlier));
        for place in 0..report.cells.len() {
            let has_failed = report.series(&report.cells[place]).is_some_and(|it| it.failure().is_some());
            if earlier == 0 && !has_failed {
                report.add_changes(place, failures_of(&report.cells[place], history));
            }
            let Some(series) = report.series(&report.cells[place]) else { continue };
            if let Some(before) = &series.before {
                report.counterparts[place] = Some(report.old_cells.len());
                report.old_cells.push(before.cell());
            }
            report.add_changes(place, series.changes.clone());
        }
        history
            .all()
            .into_iter()
            .filter(|series| history.is_current(series))
            .for_each(|it| report.add_if_missing(it));
        report.notes.extend(notes_on_absent(history));
        report.sort_changes();
        report.notes.extend(history.notes().iter().cloned());

        let has_no_result = |series: &&Series| !history.is_current(series) || series.latest.is_missing;
        let rest =
            history.all().into_iter().filter(has_no_result).filter(|series| history.is_in_matrix(series));
        let rest = rest.map(|series| series.latest.any());
        let (cells, rest) = (&report.cells, Some(rest.collect()));
        let survey = Survey { cells, rest, used: &history.used_entries, history: Some(history) };
        report.stale = survey.stale_entries(&runs.expectations);
        report
    }

    /// Returns the failing changes, which are stored with the night.
    pub fn failures(&self) -> Vec<Failure> {
        let failure = |change: &Change| {
            let CaseResult { case, variant, toolchain, .. } = self.subject(change).worst.clone();
            Failure { case, variant, toolchain, change: change.kind, text: change.text.clone() }
        };
        self.changes.iter().filter(|it| it.kind.fails() && it.now.is_some()).map(failure).collect()
    }

    fn add_if_missing(&mut self, series: &'a Series) {
        if let Some((Kind::Missing, text)) = series.failure() {
            let own = series.accepted().filter(|accepted| accepted.any().toolchain == series.key().2);
            self.old_cells.push(own.unwrap_or(&series.latest).cell());
            self.add_missing(self.old_cells.len() - 1, text);
        }
    }
}

/// Returns notes on the cases that ran on earlier nights, but were not planned for this one.
fn notes_on_absent(history: &History) -> Vec<String> {
    let Some(plan) = &history.plan else { return Vec::new() };
    let name = |series: &Series| format!("{} on {}", series.latest.any().label(), series.key().2);
    let failed = |series: &Series, what: &str| {
        let since = Past::of(series, history).since_text();
        format!("{} {what}, and has failed since {since}: {}", name(series), series.summary())
    };
    if plan.is_partial {
        let open =
            history.open().into_iter().filter(|it| !history.is_current(it) && history.is_in_matrix(it));
        return open.map(|series| failed(series, "was not chosen")).collect();
    }
    let has_just_left = |series: &&Series| series.latest.night + 2 == history.nights.len();
    let red = history.all().into_iter().filter(has_just_left).filter(|series| series.is_red());
    let mut notes = Vec::from_iter(red.map(|series| failed(series, "has left the matrix or the catalogue")));
    let others =
        Vec::from_iter(history.present().into_iter().filter(has_just_left).filter(|it| !it.is_red()));
    if !others.is_empty() {
        let count = counted(others.len(), "case of the last night has", "cases of the last night have");
        let names = Vec::from_iter(others.iter().take(MOST_NAMES).map(|series| name(series))).join(", ");
        let more = if others.len() > MOST_NAMES { ", ..." } else { "" };
        notes.push(format!("{count} left the matrix or the catalogue: {names}{more}"));
    }
    notes
}

/// Returns the stored failures of `cell` that have not been accepted since. They serve when the earlier nights are
/// absent.
fn failures_of(cell: &Cell, history: &History) -> Vec<Described> {
    let is_accepted = |kind: Kind| match kind {
        _ if cell.is_quarantined() => true,
        Kind::NowSkipped => cell.worst.amendment.is_some(),
        Kind::MoreFrequent => cell.worst.amendment.as_ref().is_some_and(|it| it.rate.is_some()),
        _ => !cell.ran() || is_accepted(kind, cell),
    };
    let all = history.plan.iter().flat_map(|plan| &plan.failed);
    let own = all.filter(|it| (&*it.case, &*it.variant, &*it.toolchain) == key(cell.worst));
    own.filter(|it| !is_accepted(it.change)).map(|it| (it.change, it.text.clone())).collect()
}
