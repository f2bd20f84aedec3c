//! Holding a cell against its accepted state.
//!
//! Sizes and rates are kept apart from the accepted results. Those follow every night that changes nothing, and a
//! leak that grew by a little each night would follow with them.

use std::collections::BTreeMap;

use rankle::expectations::{Accept, Rate};
use rankle::{CaseResult, Evidence, LeakSizes, Resource, Verdict};

use crate::cell::Cell;
use crate::change::{Described, Kind, behaviour, transition};
use crate::counted;
use crate::pairing::differences;
use crate::rates::{RateWatch, Shift, has_fallen};

/// What is accepted of one case on one toolchain, beyond its verdict and outcome.
#[derive(Debug, Clone)]
pub struct Standard {
    /// Only sizes that were measured on the same kind of device are compared.
    leaks: BTreeMap<Evidence, LeakSizes>,
    rate: RateWatch,
    /// Whether the accepted defect has come and gone.
    is_intermittent: bool,
    unaccepted: Option<Unaccepted>,
}

/// A failing change that an intermittent defect shows on some nights only.
#[derive(Debug, Clone)]
struct Unaccepted {
    change: Described,
    /// The runs up to the last that showed it.
    shown: Rate,
    /// Those since.
    quiet: Rate,
    was_on_record: bool,
}

/// What came of holding a cell against a [`Standard`].
pub struct Comparison {
    pub changes: Vec<Described>,
    /// Whether the cell's results are the accepted ones from now on.
    pub is_adopted: bool,
}

impl Comparison {
    /// Of a cell with nothing to be held against. `why` says so, if that is news.
    pub fn first(now: &Cell, why: Option<&str>) -> Self {
        let new = why.filter(|_| now.ran()).map(|why| (Kind::New, why.to_owned()));
        // An entry's rate needs no earlier night.
        let too_often = now.stated_rate().and_then(|rate| compare_rates(&mut RateWatch::new(rate), now));
        let is_adopted = now.can_be_accepted() && too_often.is_none();
        Self { changes: in_quarantine(now, Vec::from_iter(too_often.or(new))), is_adopted }
    }

    /// Of a cell that ran before, and is skipped or missing now.
    pub fn lost(now: &Cell, kind: Kind) -> Self {
        // Only a case that the site leaves out is both skipped and amended.
        let change = now.worst.amendment.is_none().then(|| (kind, now.worst.reason.clone()));
        Self { changes: Vec::from_iter(change), is_adopted: false }
    }

    pub fn fails(&self) -> bool {
        self.changes.iter().any(|(kind, _)| kind.fails())
    }
}

impl Standard {
    pub fn of(cell: &Cell) -> Self {
        let (rate, is_intermittent) = (RateWatch::new(cell.rate()), cell.comes_and_goes());
        Self { leaks: cell.leaks(), rate, is_intermittent, unaccepted: None }
    }

    /// The rate that a person would have to accept.
    pub fn raised_rate(&self) -> Option<Rate> {
        self.rate.raised()
    }

    /// Holds `now` against the `accepted` cell, and takes in each improvement. Both ran.
    pub fn hold(&mut self, accepted: &Cell, now: &Cell) -> Comparison {
        let goes_by_rate = self.goes_by_rate(accepted, now);
        // A night on which an intermittent defect stays away says nothing but of its rate, and so does its return.
        let is_chance = goes_by_rate && accepted.shows_defect() != now.shows_defect();

        let (mut changes, mut leaks) = (Vec::new(), self.leaks.clone());
        let kind = behaviour(accepted, now).filter(|_| !is_chance);
        changes.extend(kind.map(|kind| (kind, transition(accepted, now))));
        match kind {
            _ if is_chance && now.shows_defect() => leaks = now.leaks(),
            _ if is_chance || now.outcome.is_none() => {}
            // A leak that came or went has been named already.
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
            self.is_intermittent = goes_by_rate || now.comes_and_goes();
            if !goes_by_rate {
                self.rate = RateWatch::new(now.rate());
            }
        }
        let is_adopted = is_sound && (!is_chance || now.shows_defect());
        Comparison { changes: in_quarantine(now, changes), is_adopted }
    }

    /// Whether `now` is of the accepted defect, and that is one which comes and goes.
    fn goes_by_rate(&self, accepted: &Cell, now: &Cell) -> bool {
        // It is gone if it has left the record, or stays away from another stack that does not have it on record.
        let may_be_there = now.shows_defect()
            || !accepted.is_intermittent() && differences(accepted.worst, now.worst).is_empty();
        now.can_be_accepted()
            && (accepted.shows_defect() || accepted.is_intermittent())
            && (now.comes_and_goes() || self.is_intermittent && may_be_there)
    }

    /// A failing change of an intermittent defect, which has only stayed away for as long as chance explains.
    fn still_open(&mut self, now: &Cell, changes: &[Described]) -> Option<Described> {
        if now.shows_defect() {
            let earlier = self.unaccepted.take().filter(|_| now.is_intermittent());
            let shown = earlier.map_or(Rate::default(), |it| it.shown + it.quiet) + now.rate();
            let change = changes.iter().find(|(kind, _)| matches!(kind, Kind::Regression | Kind::LeakGrew));
            let change = change.filter(|_| now.comes_and_goes()).cloned();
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
        // One that is not on record may be a fluke, so it only has to stay away for as many runs as it had.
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

/// The leaks of `now` that differ from `sizes`, which takes them in.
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

/// `changes`, or if `now` is quarantined one that stands for all that would fail.
fn in_quarantine(now: &Cell, mut changes: Vec<Described>) -> Vec<Described> {
    if now.is_quarantined() {
        let failing = changes.iter().find(|(kind, _)| kind.fails()).map(|(_, text)| text.clone());
        let text = failing.or_else(|| (!now.worst.verdict.is_ok()).then(|| now.to_string()));
        // It comes and goes, so no improvement is news either.
        changes = Vec::from_iter(text.map(|text| (Kind::Quarantined, text)));
    }
    changes
}
