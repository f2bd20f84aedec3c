//! Holding a cell against its accepted state.
//!
//! Sizes and rates are kept apart from the accepted results. Those follow every night that changes nothing, and a
//! leak that grew by a little each night would follow with them.

use std::collections::BTreeMap;

use rankle::expectations::{Accept, Rate};
use rankle::{CaseResult, Evidence, LeakSizes, Resource, Verdict};

use crate::cell::Cell;
use crate::change::{Described, Kind, behaviour, transition};
use crate::rates::{RateWatch, Shift, has_fallen};

/// What is accepted of one case on one toolchain, beyond its verdict and outcome.
#[derive(Debug, Clone)]
pub struct Standard {
    /// Only sizes that were measured on the same kind of device are compared.
    leaks: BTreeMap<Evidence, LeakSizes>,
    rate: RateWatch,
    /// Whether repeats have differed in showing the defect.
    has_varied: bool,
    /// Of an intermittent defect that is a regression: its runs until it last showed, and those since.
    unaccepted: Option<(Rate, Rate)>,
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
        Self { changes: in_quarantine(now, Vec::from_iter(new)), is_adopted: now.can_be_accepted() }
    }

    pub fn fails(&self) -> bool {
        self.changes.iter().any(|(kind, _)| kind.fails())
    }
}

impl Standard {
    pub fn of(cell: &Cell) -> Self {
        let (rate, has_varied) = (RateWatch::new(cell.rate()), cell.varies());
        Self { leaks: cell.leaks(), rate, has_varied, unaccepted: None }
    }

    /// The rate that a person would have to accept.
    pub fn raised_rate(&self) -> Option<Rate> {
        self.rate.raised()
    }

    /// Holds `now` against the `accepted` cell, which ran, and takes in each improvement.
    pub fn hold(&mut self, accepted: &Cell, now: &Cell) -> Comparison {
        if !now.ran() {
            let is_news = now.worst.amendment.is_none();
            let changes = Vec::from_iter(is_news.then(|| (Kind::NowSkipped, now.worst.reason.clone())));
            return Comparison { changes, is_adopted: false };
        }
        if accepted.toolchain() != now.toolchain() {
            self.has_varied = false;
        }
        let goes_by_rate = now.can_be_accepted()
            && (accepted.shows_defect() || accepted.is_intermittent())
            && (now.is_intermittent() || now.varies() || self.has_varied);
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
        if goes_by_rate {
            changes.extend(self.compare_rates(now));
        } else if let Some(change) = self.still_open(now, kind) {
            changes = vec![change];
        }
        if accepted.evidence().contains(&Evidence::Hardware) && !now.evidence().contains(&Evidence::Hardware)
        {
            changes.push((Kind::NowVirtual, format!("hardware → {}", now.evidence_text())));
        }
        changes
            .iter_mut()
            .filter(|(kind, _)| is_accepted(*kind, now))
            .for_each(|(kind, _)| *kind = Kind::Accepted);

        let is_sound = now.can_be_accepted() && !changes.iter().any(|(kind, _)| kind.fails());
        if is_sound {
            (self.leaks, self.unaccepted) = (leaks, None);
            self.has_varied = goes_by_rate && self.has_varied || now.varies();
            if !goes_by_rate {
                self.rate = RateWatch::new(now.rate());
            }
        }
        let is_adopted = is_sound && (!is_chance || now.shows_defect());
        Comparison { changes: in_quarantine(now, changes), is_adopted }
    }

    fn compare_rates(&mut self, now: &Cell) -> Option<Described> {
        let stated = now.results.iter().find_map(|result| result.amendment.as_ref()?.rate);
        let (kind, from, to) = match self.rate.add(now.rate(), stated)? {
            Shift::Higher { from, to } => (Kind::MoreFrequent, from, to),
            Shift::Lower { from, to } => (Kind::Fix, from, to),
        };
        let what = now.outcome.filter(|_| now.shows_defect()).map_or("the defect", |outcome| outcome.name());
        Some((kind, format!("{what} in {} of {} runs → {} of {}", from.shown, from.runs, to.shown, to.runs)))
    }

    /// The regression of an intermittent defect that has only stayed away for as long as chance explains.
    fn still_open(&mut self, now: &Cell, kind: Option<Kind>) -> Option<Described> {
        if !now.is_intermittent() || !now.can_be_accepted() {
            return None;
        }
        if now.shows_defect() {
            let (shown, since) = self.unaccepted.unwrap_or_default();
            self.unaccepted =
                (kind == Some(Kind::Regression)).then_some((shown + since + now.rate(), Rate::default()));
            return None;
        }
        let (shown, since) = self.unaccepted.as_mut()?;
        *since = *since + now.rate();
        let all = *shown + *since;
        let text = format!(
            "the intermittent defect did not show this time, but in {} of {} runs",
            all.shown, all.runs
        );
        (!has_fallen(*shown, *since)).then_some((Kind::Regression, text))
    }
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
