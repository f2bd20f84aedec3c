//! Compares a cell with its accepted state.
//!
//! Leak sizes and rates are kept apart from the accepted results. Those results are replaced on every night without a
//! change, so a leak that grew a little each night would otherwise never be noticed.

use std::collections::BTreeMap;

use rankle::expectations::{Accept, Rate};
use rankle::{CaseResult, Evidence, LeakSizes, Resource, Verdict};

use crate::cell::Cell;
use crate::change::{Described, Kind, behaviour, transition};
use crate::counted;
use crate::pairing::differences;
use crate::rates::{RateWatch, Shift, has_fallen};

/// The accepted leak sizes and rate of one case on one toolchain.
#[derive(Debug, Clone)]
pub struct AcceptedState {
    /// The leak sizes for each kind of evidence. Sizes from different kinds of device are never compared.
    leaks: BTreeMap<Evidence, LeakSizes>,
    rate: RateWatch,
    /// Whether the accepted defect has shown in only some runs.
    is_intermittent: bool,
    unaccepted: Option<Unaccepted>,
}

/// A failing change that belongs to an intermittent defect, and so shows on only some nights.
#[derive(Debug, Clone)]
struct Unaccepted {
    change: Described,
    /// The runs up to the last one that showed the change.
    shown: Rate,
    /// The runs since then.
    quiet: Rate,
    was_on_record: bool,
}

/// The result of comparing a cell with its [`AcceptedState`].
pub struct Comparison {
    pub changes: Vec<Described>,
    /// Whether the cell's results are the accepted ones from now on.
    pub is_adopted: bool,
}

impl Comparison {
    /// Handles a cell that has nothing to be compared with. If `why` is given, the cell is reported as new for that
    /// reason.
    pub fn first(now: &Cell, why: Option<&str>) -> Self {
        let new = why.filter(|_| now.ran()).map(|why| (Kind::New, why.to_owned()));
        // A rate that an entry states can be checked without an earlier night.
        let too_often = now.stated_rate().and_then(|rate| compare_rates(&mut RateWatch::new(rate), now));
        let is_adopted = now.can_be_accepted() && too_often.is_none();
        Self { changes: in_quarantine(now, Vec::from_iter(too_often.or(new))), is_adopted }
    }

    /// Handles a cell that ran before, and is now skipped or missing.
    pub fn lost(now: &Cell, kind: Kind) -> Self {
        // A skip with an amendment was asked for by the site's expectations.
        let change = now.worst.amendment.is_none().then(|| (kind, now.worst.reason.clone()));
        Self { changes: Vec::from_iter(change), is_adopted: false }
    }

    pub fn fails(&self) -> bool {
        self.changes.iter().any(|(kind, _)| kind.fails())
    }
}

impl AcceptedState {
    pub fn of(cell: &Cell) -> Self {
        let (rate, is_intermittent) = (RateWatch::new(cell.rate()), cell.is_flaky());
        Self { leaks: cell.leaks(), rate, is_intermittent, unaccepted: None }
    }

    /// Returns the raised rate, which the user would have to accept.
    pub fn raised_rate(&self) -> Option<Rate> {
        self.rate.raised()
    }

    /// Compares `now` with the `accepted` cell, and adopts each improvement. Both must have run.
    pub fn compare(&mut self, accepted: &Cell, now: &Cell) -> Comparison {
        let goes_by_rate = self.goes_by_rate(accepted, now);
        // When an intermittent defect disappears or returns for a night, only its rate is affected.
        let is_chance = goes_by_rate && accepted.shows_defect() != now.shows_defect();

        let (mut changes, mut leaks) = (Vec::new(), self.leaks.clone());
        let kind = behaviour(accepted, now).filter(|_| !is_chance);
        changes.extend(kind.map(|kind| (kind, transition(accepted, now))));
        match kind {
            _ if is_chance && now.shows_defect() => leaks = now.leaks(),
            _ if is_chance || now.outcome.is_none() => {}
            // A leak that appeared or disappeared is already reported as a change of outcome.
            Some(kind)
                if accepted.outcome != now.outcome
                    && (kind != Kind::Different || accepted.outcome.is_none()) =>
            {
                leaks = now.leaks()
            }
            _ => changes.extend(compare_leaks(&mut leaks, now, accepted.outcome == now.outcome)),
        }
        changes.extend(goes_by_rate.then(|| compare_rates(&mut self.rate, now)).flatten());
        if accepted.evidence().contains(&Evidence::Hardware) && !now.evidence().contains(&Evidence::Hardware)
        {
            changes.push((Kind::NowVirtual, format!("hardware → {}", now.evidence_text())));
        }
        changes
            .iter_mut()
            .filter(|(kind, _)| is_accepted(*kind, now))
            .for_each(|(kind, _)| *kind = Kind::Accepted);
        if let Some(open) = self.still_open(now, &changes) {
            changes.retain(|(kind, _)| kind.fails());
            changes.push(open);
        }

        let is_sound = now.can_be_accepted() && !changes.iter().any(|(kind, _)| kind.fails());
        if is_sound {
            (self.leaks, self.unaccepted) = (leaks, None);
            self.is_intermittent = goes_by_rate || now.is_flaky();
            if !goes_by_rate {
                self.rate = RateWatch::new(now.rate());
            }
        }
        let is_adopted = is_sound && (!is_chance || now.shows_defect());
        Comparison { changes: in_quarantine(now, changes), is_adopted }
    }

    /// Whether `now` belongs to an accepted intermittent defect, and so is judged by its rate.
    fn goes_by_rate(&self, accepted: &Cell, now: &Cell) -> bool {
        // The defect is gone if it is no longer a known one, or is absent on other versions that do not list it as
        // known.
        let may_be_there = now.shows_defect()
            || !accepted.is_intermittent() && differences(accepted.worst, now.worst).is_empty();
        now.can_be_accepted()
            && (accepted.shows_defect() || accepted.is_intermittent())
            && (now.is_flaky() || self.is_intermittent && may_be_there)
    }

    /// Returns an earlier failing change of an intermittent defect, as long as chance can explain its absence since.
    fn still_open(&mut self, now: &Cell, changes: &[Described]) -> Option<Described> {
        if now.shows_defect() {
            let earlier = self.unaccepted.take().filter(|_| now.is_intermittent());
            let shown = earlier.map_or(Rate::default(), |it| it.shown + it.quiet) + now.rate();
            let change = changes.iter().find(|(kind, _)| matches!(kind, Kind::Regression | Kind::LeakGrew));
            let change = change.filter(|_| now.is_flaky()).cloned();
            self.unaccepted = change.map(|change| Unaccepted {
                change,
                shown,
                quiet: Rate::default(),
                was_on_record: now.is_intermittent(),
            });
            return None;
        }
        let Unaccepted { change: (kind, text), shown, quiet, was_on_record } =
            self.unaccepted.as_mut().filter(|_| now.is_good())?;
        *quiet = *quiet + now.rate();
        // An unlisted defect may be a fluke, so it need only stay away for as many runs as it was seen in.
        let has_gone = if now.is_intermittent() {
            has_fallen(*shown, *quiet)
        } else {
            *was_on_record || quiet.runs >= shown.runs
        };
        (!has_gone).then(|| {
            (
                *kind,
                format!(
                    "{text}; not seen in the {} since, which may be chance",
                    counted(quiet.runs as usize, "run", "runs")
                ),
            )
        })
    }
}

fn compare_rates(watch: &mut RateWatch, now: &Cell) -> Option<Described> {
    let (kind, from, to) = match watch.add(now.rate(), now.stated_rate())? {
        Shift::Higher { from, to } => (Kind::MoreFrequent, from, to),
        Shift::Lower { from, to } => (Kind::Fix, from, to),
    };
    let what = now.outcome.filter(|_| now.shows_defect()).map_or("the defect", |outcome| outcome.name());
    Some((kind, format!("{what} in {} of {} runs → {} of {}", from.shown, from.runs, to.shown, to.runs)))
}

/// Returns the leaks of `now` that differ from `sizes`, and updates `sizes`.
fn compare_leaks(
    sizes: &mut BTreeMap<Evidence, LeakSizes>,
    now: &Cell,
    has_same_outcome: bool,
) -> Vec<Described> {
    let mut changes = Vec::new();
    for (evidence, new) in now.leaks() {
        let old = sizes.entry(evidence).or_insert_with(|| new.clone());
        let grown = new.beyond(old).map(|resource| (Kind::LeakGrew, resource));
        let shrunk = old.beyond(&new).map(|resource| (Kind::Fix, resource));
        for (kind, resource) in Vec::from_iter(grown.chain(shrunk)) {
            let amounts = [&*old, &new].map(|it| it.per_round(resource).map(|size| resource.amount(size)));
            // Where the case expects either outcome, a leak comes and goes with it, and keeps its accepted size.
            if has_same_outcome || amounts.iter().all(Option::is_some) {
                let [from, to] = amounts.clone().map(|amount| amount.unwrap_or("none".into()));
                let unit = if resource == Resource::Shm { "left" } else { "a round" };
                changes.push((kind, format!("{resource}: {from} → {to} {unit}")));
            }
            if has_same_outcome || amounts[1].is_some() {
                old.adopt(resource, &new);
            }
        }
    }
    changes
}

/// Whether the site's expectations accept a change of this `kind` to `now`.
pub fn is_accepted(kind: Kind, now: &Cell) -> bool {
    let is_covered = |result: &CaseResult| {
        result.verdict == Verdict::Known
            && result.amendment.as_ref().is_some_and(|it| it.accept == Accept::Known)
    };
    let mut leaking = now.results.iter().filter(|result| !result.leaks.is_empty());
    now.can_be_accepted()
        && match kind {
            Kind::Regression => now.shows_defect() && now.defects().all(is_covered),
            Kind::LeakGrew => leaking.all(|result| result.amendment.as_ref().is_some_and(|it| it.has_sizes)),
            Kind::NowVirtual => {
                now.worst.amendment.as_ref().is_some_and(|it| it.evidence == Some(Evidence::Virtual))
            }
            _ => false,
        }
}

/// If `now` is quarantined, replaces `changes` with one change that does not fail the report.
fn in_quarantine(now: &Cell, mut changes: Vec<Described>) -> Vec<Described> {
    if now.is_quarantined() {
        let failing = changes.iter().find(|(kind, _)| kind.fails()).map(|(_, text)| text.clone());
        let text = failing.or_else(|| (!now.worst.verdict.is_ok()).then(|| now.to_string()));
        // The case is flaky, so improvements are not reported either.
        changes = Vec::from_iter(text.map(|text| (Kind::Quarantined, text)));
    }
    changes
}
