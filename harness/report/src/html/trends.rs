//! One case over the nights: when its present state began, and plots of its states, leaks, rate and duration.

use std::collections::BTreeSet;

use maud::{Markup, html};
use rankle::expectations::Rate;
use rankle::{Resource, Verdict};
use rankle_text::output::printable;

use super::detail::{command, row};
use super::plot::{LEFT, RIGHT, TOP, thinned};
use crate::history::{History, Past, Point, Series};

const BOTTOM: f64 = 80.0;
/// Runs are pooled into at most this many rates, since one run a night gives only 0% or 100%.
const MOST_RATES: usize = 24;
/// A night's name starts with its date.
const DATE: usize = "2026-01-01".len();

pub fn render(series: &Series, history: &History) -> Markup {
    let (past, axis) = (Past::of(series, history), Axis::of(series, history));
    let ran = Vec::from_iter(series.points.iter().filter(|point| point.rate.runs > 0));
    let line =
        |value: &dyn Fn(&Point) -> f64| Vec::from_iter(ran.iter().map(|it| (it.night as f64, value(it))));
    let resources =
        BTreeSet::from_iter(ran.iter().flat_map(|point| &point.leaks).map(|(resource, _)| *resource));
    let varies = series.latest.cell().is_intermittent()
        || ran.iter().any(|point| 0 < point.rate.shown && point.rate.shown < point.rate.runs)
        || series.latest.cell().is_quarantined();
    html! {
        dl {
            (row("Since", [past.since_text()]))
            (row("Last good", past.last_good_text()))
            (row("Last ran", (!history.is_current(series)).then(|| &history.nights[series.latest.night])))
            (row("Bisect", past.bisect.as_deref().map(command)))
        }
        (axis.states(&series.points))
        @for resource in resources {
            @let size = |point: &Point| point.leaks.iter().find(|it| it.0 == resource).map_or(0.0, |it| it.1 as f64);
            @let unit = if resource == Resource::Shm { "left" } else { "a round" };
            (axis.figure(&format!("Leak of {resource}"), unit, &line(&size), &|size| resource.amount(size as u64)))
        }
        @if varies { (axis.figure("Rate", "of the runs show a defect", &rates(&ran), &|rate| format!("{rate:.0}%"))) }
        (axis.figure("Duration", "for a job", &line(&|point| point.seconds.into()), &|seconds| format!("{seconds:.1} s")))
    }
}

/// Returns the pooled rates in percent, each placed at the last night of its pool.
fn rates(points: &[&Point]) -> Vec<(f64, f64)> {
    let rate = |pool: &[&Point]| {
        let Rate { shown, runs } = pool.iter().fold(Rate::default(), |sum, point| sum + point.rate);
        (pool[pool.len() - 1].night as f64, 100.0 * f64::from(shown) / f64::from(runs))
    };
    points.rchunks(points.len().div_ceil(MOST_RATES).max(1)).rev().map(rate).collect()
}

/// The nights of a series, from left to right.
struct Axis<'a> {
    first: usize,
    names: &'a [String],
}

impl<'a> Axis<'a> {
    fn of(series: &Series, history: &'a History) -> Self {
        let first = series.points.first().map_or(0, |point| point.night);
        Self { first, names: &history.nights[first..=series.latest.night] }
    }

    /// Returns the x coordinate at which a night starts.
    fn x(&self, night: f64) -> f64 {
        (LEFT + (night - self.first as f64) / self.names.len() as f64 * (RIGHT - LEFT)).round()
    }

    fn dates(&self, y: f64) -> Markup {
        let date = |name: &String| printable(&String::from_iter(name.chars().take(DATE)));
        html! {
            text x=(LEFT) y=(y) { (date(&self.names[0])) }
            text.end x=(RIGHT) y=(y) { (date(&self.names[self.names.len() - 1])) }
        }
    }

    /// Draws a bar with a segment for each run of nights in one state. Failing ones are tallest, for colour-blind
    /// readers.
    fn states(&self, points: &[Point]) -> Markup {
        let state = |point: &Point| match point.verdict {
            _ if point.is_red => ("bad", "red", 28),
            Verdict::Pass | Verdict::Fixed => ("pass", "passed", 8),
            Verdict::Known => ("known", "known", 16),
            Verdict::Fail | Verdict::Inconclusive => ("inconclusive", "in quarantine", 22),
            Verdict::Skip => ("skip", "skipped", 3),
        };
        let counts = crate::grouped(points, |point| state(point).1);
        let counts = Vec::from_iter(counts.iter().map(|like| format!("{} {}", like.len(), state(like[0]).1)))
            .join(", ");
        html! { figure {
            figcaption { b { "Nights" } span.quiet { " " (counts) } }
            svg viewBox="0 0 640 54" role="img" aria-label={ "Nights: " (counts) } {
                @for stretch in points.chunk_by(|a, b| state(a) == state(b) && a.night + 1 == b.night) {
                    @let ((class, _, height), start) = (state(&stretch[0]), self.x(stretch[0].night as f64));
                    @let width = (self.x((stretch[0].night + stretch.len()) as f64) - start).max(1.0);
                    rect class=(class) x=(start) y=(30 - height) width=(width) height=(height) {}
                }
                (self.dates(50.0))
            }
        } }
    }

    /// Draws one plot, or nothing if `line` has fewer than two points.
    fn figure(&self, title: &str, unit: &str, line: &[(f64, f64)], amount: &dyn Fn(f64) -> String) -> Markup {
        let [first, .., last] = line else { return Markup::default() };
        let highest = line.iter().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
        let y = |value: f64| (BOTTOM - value / highest * (BOTTOM - TOP)).round();
        html! { figure {
            figcaption { b { (title) } span.quiet { " " (amount(first.1)) " → " (amount(last.1)) " " (unit) } }
            svg viewBox="0 0 640 106" role="img" aria-label={ (title) " by night" } {
                @for (value, text) in [(0.0, "0".into()), (highest, amount(highest))] {
                    path.rule d={ "M" (LEFT) " " (y(value)) "H" (RIGHT) } {}
                    text.end x=(LEFT - 8.0) y=(y(value) + 4.0) { (text) }
                }
                polyline.run points={ @for (night, value) in thinned(line) { (self.x(night + 0.5)) "," (y(value)) " " } } {}
                (self.dates(BOTTOM + 23.0))
            }
        } }
    }
}
