//! One case on one toolchain, night after night.

use rankle::expectations::Rate;
use rankle::{LeakSizes, Resource, Verdict};

use super::{Key, Snapshot};
use crate::cell::Cell;
use crate::change::{Described, Kind, transition};
use crate::standard::{Comparison, Standard};

/// What plots need of a night.
#[derive(Debug, Clone)]
pub struct Point {
    pub night: usize,
    pub verdict: Verdict,
    pub is_red: bool,
    /// The median over the repeats.
    pub seconds: f32,
    pub rate: Rate,
    pub leaks: Box<[(Resource, u64)]>,
}

/// It starts with the first night on which the case ran, or for a new release as a copy of its forerunner's.
#[derive(Debug, Clone)]
pub struct Series {
    /// Its toolchain. Until a new release has taken in its first night, `latest` is of the forerunner.
    toolchain: String,
    pub latest: Snapshot,
    /// What the latest results were held against, and what came of that.
    pub before: Option<Snapshot>,
    pub changes: Vec<Described>,
    /// The first night on which the case ran on this very toolchain.
    pub first_night: usize,
    pub points: Vec<Point>,
    accepted: Option<(Snapshot, Standard)>,
    /// The first night of the accepted behaviour.
    settled_since: Option<Snapshot>,
    /// The first of the nights that it has failed since then, up to the latest.
    red_since: Option<Snapshot>,
    last_pass: Option<Snapshot>,
}

impl Series {
    /// One that has yet to take in `first`.
    pub fn new(first: &Snapshot) -> Self {
        let (before, changes, points, accepted, settled_since, red_since, last_pass) = Default::default();
        let (toolchain, latest, first_night) = (first.any().toolchain.clone(), first.clone(), first.night);
        Self {
            toolchain,
            latest,
            before,
            changes,
            first_night,
            points,
            accepted,
            settled_since,
            red_since,
            last_pass,
        }
    }

    /// The same for a new release, of which this is the forerunner.
    pub fn handed_on(&self, first: &Snapshot) -> Self {
        Self { toolchain: first.any().toolchain.clone(), first_night: first.night, ..self.clone() }
    }

    pub fn key(&self) -> Key<'_> {
        (&self.latest.any().case, &self.latest.any().variant, &self.toolchain)
    }

    pub fn add(&mut self, tonight: Snapshot) {
        let now = tonight.cell();
        self.before = self.accepted.as_ref().map(|(snapshot, _)| snapshot.clone());
        let mut comparison = match &mut self.accepted {
            _ if !now.ran() => {
                Comparison::lost(&now, if tonight.is_missing { Kind::Missing } else { Kind::NowSkipped })
            }
            Some((accepted, standard)) => standard.hold(&accepted.cell(), &now),
            None => {
                let is_news = self.points.is_empty() && tonight.night > 0;
                Comparison::first(&now, is_news.then_some("it has no earlier result"))
            }
        };
        let is_red = comparison.fails() || now.needs_attention();
        if is_red {
            self.note_failure(&tonight, &now);
        } else if now.ran() {
            self.note_success(&tonight, &now, &mut comparison.changes);
        }
        if comparison.is_adopted {
            let standard = self.accepted.take().map_or_else(|| Standard::of(&now), |(_, standard)| standard);
            self.accepted = Some((tonight.clone(), standard));
        }
        self.points.push(point(tonight.night, &now, is_red));
        (self.latest, self.changes) = (tonight.clone(), comparison.changes);
    }

    fn note_failure(&mut self, tonight: &Snapshot, now: &Cell) {
        // Neither a night that proved nothing, nor a lesser defect, dates the one that shows now.
        let is_another = |since: &Snapshot| {
            now.outcome.is_some_and(|now| since.cell().outcome.is_none_or(|then| now < then))
        };
        if self.red_since.as_ref().is_none_or(is_another) {
            self.red_since = Some(tonight.clone());
        }
    }

    fn note_success(&mut self, tonight: &Snapshot, now: &Cell, changes: &mut Vec<Described>) {
        let is_news = changes.iter().any(|(kind, _)| matches!(kind, Kind::Fix | Kind::Accepted));
        let was_broken = self.red_since.take().filter(|since| since.cell().outcome.is_some()).is_some();
        let has_changed =
            |since: &Snapshot| !now.is_intermittent() && since.cell().severity() != now.severity();
        if is_news || was_broken || self.settled_since.as_ref().is_none_or(has_changed) {
            self.settled_since = Some(tonight.clone());
        }
        if was_broken && !is_news && !now.is_quarantined() {
            let (last, same) = (self.latest.cell(), "it is as accepted again");
            let text = if last.to_string() == now.to_string() { same.into() } else { transition(&last, now) };
            (*changes, self.before) = (vec![(Kind::Fix, text)], Some(self.latest.clone()));
        }
        if now.is_good() && !now.is_intermittent() {
            self.last_pass = Some(tonight.clone());
        }
    }

    /// Masks the secrets that an earlier release left in the results that it has kept.
    pub fn mask_secrets(&mut self) {
        let others = [&mut self.before, &mut self.settled_since, &mut self.red_since, &mut self.last_pass];
        let accepted = self.accepted.iter_mut().map(|(snapshot, _)| snapshot);
        others
            .into_iter()
            .flatten()
            .chain(accepted)
            .chain([&mut self.latest])
            .for_each(Snapshot::mask_secrets);
    }

    /// Whether its latest night failed.
    pub fn is_red(&self) -> bool {
        self.points.last().is_some_and(|point| point.is_red)
    }

    /// Of the changes that fail it, the one that matters most.
    pub fn failure(&self) -> Option<&Described> {
        self.changes.iter().filter(|(kind, _)| kind.fails()).min_by_key(|(kind, _)| *kind)
    }

    /// What fails it, or else its state.
    pub fn summary(&self) -> String {
        self.failure().map_or_else(|| self.latest.cell().to_string(), |(_, text)| text.clone())
    }

    pub fn accepted(&self) -> Option<&Snapshot> {
        self.accepted.as_ref().map(|(snapshot, _)| snapshot)
    }

    pub fn raised_rate(&self) -> Option<Rate> {
        self.accepted.as_ref()?.1.raised_rate()
    }

    /// The first night of its present state.
    pub fn since(&self) -> &Snapshot {
        let since = if self.is_red() { &self.red_since } else { &self.settled_since };
        since.as_ref().filter(|_| self.is_red() || self.latest.cell().ran()).unwrap_or(&self.latest)
    }

    /// Of one that fails, the last night that was as accepted. Of any other, the last that passed.
    pub fn last_good(&self) -> Option<&Snapshot> {
        let accepted = self.accepted().filter(|it| self.is_red() && it.night < self.since().night);
        accepted.or(self.last_pass.as_ref())
    }
}

fn point(night: usize, now: &Cell, is_red: bool) -> Point {
    let mut seconds = Vec::from_iter(now.results.iter().map(|result| result.seconds as f32));
    seconds.sort_by(f32::total_cmp);
    let leaks = LeakSizes::of(now.results.iter().copied()).iter().collect();
    Point {
        night,
        verdict: now.worst.verdict,
        is_red,
        seconds: seconds[seconds.len() / 2],
        rate: now.rate(),
        leaks,
    }
}
