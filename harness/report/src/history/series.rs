//! One case on one toolchain, night after night.

use rankle::expectations::Rate;
use rankle::{LeakSizes, Resource, Verdict};

use super::{Key, Snapshot};
use crate::accepted_state::{AcceptedState, Comparison};
use crate::cell::Cell;
use crate::change::{Described, Kind, transition};

/// The figures of one night that the plots show.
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

/// The history of one case on one toolchain. It starts on the first night that the case ran or, for a new release, as
/// a copy of its predecessor's series.
#[derive(Debug, Clone)]
pub struct Series {
    /// The toolchain. Until a new release has added its first night, `latest` is the predecessor's.
    toolchain: String,
    pub latest: Snapshot,
    /// The results that the latest ones were compared with. `changes` has the differences.
    pub before: Option<Snapshot>,
    pub changes: Vec<Described>,
    /// The first night on which the case ran on this very toolchain.
    pub first_night: usize,
    pub points: Vec<Point>,
    accepted: Option<(Snapshot, AcceptedState)>,
    /// The first night of the accepted behaviour.
    settled_since: Option<Snapshot>,
    /// The first night of the current run of failing nights.
    red_since: Option<Snapshot>,
    last_pass: Option<Snapshot>,
}

impl Series {
    /// Creates an empty series. The caller still has to add `first`.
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

    /// Copies this series for the new release on which `first` ran.
    pub fn inherited_by(&self, first: &Snapshot) -> Self {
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
            Some((accepted, accepted_state)) => accepted_state.compare(&accepted.cell(), &now),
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
            let accepted_state = self
                .accepted
                .take()
                .map_or_else(|| AcceptedState::of(&now), |(_, accepted_state)| accepted_state);
            self.accepted = Some((tonight.clone(), accepted_state));
        }
        self.points.push(point(tonight.night, &now, is_red));
        (self.latest, self.changes) = (tonight.clone(), comparison.changes);
    }

    fn note_failure(&mut self, tonight: &Snapshot, now: &Cell) {
        // An inconclusive night or a milder defect must not set the start date of the present defect.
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

    /// Masks any secrets that an earlier release of rankle left in the kept results.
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

    /// Returns the most important failing change.
    pub fn failure(&self) -> Option<&Described> {
        self.changes.iter().filter(|(kind, _)| kind.fails()).min_by_key(|(kind, _)| *kind)
    }

    /// Describes the failure or, if there is none, the state.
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

    /// For a failing case, returns the last night that matched the accepted state. Otherwise, the last night that
    /// passed.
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
