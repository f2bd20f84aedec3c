//! Plots of a job's resource use after each round, beside its control's and its baseline's.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rankle::{CaseResult, Leak, Rank, RankRecord, Record, Resource};

use crate::cell::Cell;

const MOST_POINTS: usize = 100;
/// The drawing's size, and the edges of the area inside its axes.
const VIEW: &str = "0 0 640 184";
pub const LEFT: f64 = 76.0;
pub const RIGHT: f64 = 625.0;
pub const TOP: f64 = 10.0;
const BOTTOM: f64 = 155.0;

/// Pairs of a round and the amount held after it. Never empty.
type Points = Vec<(u64, u64)>;

struct Series {
    /// The CSS class of the line.
    kind: &'static str,
    name: String,
    points: Points,
}

/// One plot for each resource that the case watches, those that leak first.
pub fn render(result: &CaseResult, record: &Record, before: Option<&Cell>) -> Markup {
    // The reason quotes the first finding, and a plot right below it should be about the same rank.
    let named = result.findings_in_reason().next().and_then(|finding| finding.rank);
    let leaks_of = |resource| result.leaks.iter().filter(move |leak| leak.resource == resource);
    let leak_of = |resource| leaks_of(resource).min_by_key(|leak| leak.rank != named);
    let mut watched = Vec::from_iter(record.watched().into_iter().filter(|it| *it != Resource::Shm));
    if watched.is_empty() {
        return Markup::default();
    }
    watched.sort_by_key(|resource| {
        let place = result.leaks.iter().position(|leak| leak.resource == *resource);
        (place.is_none(), place, !Resource::OF_DRIVER.contains(resource))
    });
    let load = |folder: Option<&std::path::PathBuf>| Record::load(folder?).ok();
    let control = load(result.control.record.as_ref());
    let baseline = load(before.and_then(|before| before.worst.record.as_ref()));
    let plot = |resource: Resource| {
        let leak = leak_of(resource);
        let rank = rank_to_show(record, resource, leak, named)?;
        let device = leak.and_then(|leak| leak.device);
        let others = [("control", &control), ("baseline", &baseline)].map(|(kind, it)| (kind, it.as_ref()));
        let series = [("run", Some(record))].into_iter().chain(others).filter_map(|(kind, record)| {
            let record = record?;
            let name = match kind {
                "run" => "this run".into(),
                "baseline" => format!("baseline, {}", record.toolchain.name),
                _ => kind.into(),
            };
            let points = points(record, record.ranks.get(rank.rank.0 as usize)?, resource, device);
            (points.len() > 1).then_some(Series { kind, name, points })
        });
        let series = Vec::from_iter(series);
        let what = device.map_or(resource.to_string(), |number| format!("device {number}"));
        let title = format!("{what} of rank {}", rank.rank);
        let largest = leaks_of(resource).rev().max_by_key(|it| it.per_round);
        let larger =
            largest.filter(|it| leak.is_some_and(|shown| it.per_round / 2 >= shown.per_round.max(1)));
        series.first().is_some_and(|it| it.kind == "run").then(|| html! {
            (figure(&title, resource, &series))
            @if let Some((leak, rank)) = larger.and_then(|leak| Some((leak, leak.rank?))) {
                p.quiet { "The largest leak is on rank " (rank.0) ": " (resource.amount(leak.per_round)) " a round." }
            }
        })
    };
    // Show the plots of leaks or, if there is none, only the first plot.
    let unfolded = watched.iter().filter(|resource| leak_of(**resource).is_some()).count().max(1);
    let folded = Vec::from_iter(watched[unfolded..].iter().filter_map(|it| plot(*it)));
    html! {
        @for figure in watched[..unfolded].iter().filter_map(|it| plot(*it)) { (figure) }
        @if !folded.is_empty() {
            details.more { summary { (folded.len()) " more, without a leak" } @for figure in folded { (figure) } }
        }
    }
}

/// Picks the rank that has the leak, or else the one that the reason names, or else the one that grew most.
fn rank_to_show<'a>(
    record: &'a Record,
    resource: Resource,
    leak: Option<&Leak>,
    named: Option<Rank>,
) -> Option<&'a RankRecord> {
    let growth = |rank: &&RankRecord| {
        let mut held = rank.samples().filter_map(|sample| sample.held.get(&resource));
        Some(i128::from(*held.next_back()?) - i128::from(*held.next()?))
    };
    let recorded = |rank: Rank| record.ranks.get(rank.0 as usize);
    match leak.and_then(|leak| leak.rank) {
        Some(rank) => recorded(rank),
        None => named
            .and_then(recorded)
            .filter(|rank| growth(rank).is_some())
            .or_else(|| record.ranks.iter().rev().max_by_key(growth)),
    }
}

/// Returns the samples as the leak check sees them: device memory that faults hold is subtracted.
fn points(record: &Record, rank: &RankRecord, resource: Resource, device: Option<u32>) -> Points {
    if resource != Resource::Device {
        return rank.samples().filter_map(|it| Some((it.round, *it.held.get(&resource)?))).collect();
    }
    let mut held_by_faults = BTreeMap::<(&str, u64), u64>::new();
    for sample in record.ranks.iter().flat_map(RankRecord::samples) {
        for (_, device) in sample.devices() {
            let sum = held_by_faults.entry((&device.id, sample.round)).or_default();
            *sum = sum.saturating_add(device.bytes_held_by_faults);
        }
    }
    let points = rank.samples().filter_map(|sample| {
        let (used, it) = sample.devices().find(|(_, it)| device.is_none_or(|number| number == it.number))?;
        Some((sample.round, used.saturating_sub(*held_by_faults.get(&(it.id.as_str(), sample.round))?)))
    });
    points.collect()
}

/// Each series starts at zero, since a leak is often tiny beside what a stack holds anyway.
fn figure(title: &str, resource: Resource, series: &[Series]) -> Markup {
    let growth = |it: &Series| {
        let start = it.points[0].1 as f64;
        Vec::from_iter(it.points.iter().map(|(round, held)| (*round as f64, *held as f64 - start)))
    };
    let lines = Vec::from_iter(series.iter().map(growth));
    let range = |value: fn(&(f64, f64)) -> f64| {
        let values = lines.iter().flatten().map(value);
        (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max))
    };
    let ((first, last), (low, high)) = (range(|point| point.0), range(|point| point.1));
    // A power of two, so that the ticks are round numbers of KiB and MiB.
    let step = ((high - low) / 4.0).max(1.0).log2().ceil().exp2();
    let (low, high) = ((low / step).floor() as i32, ((high / step).ceil() as i32).max(1));
    let x = |round: f64| (LEFT + (round - first) / (last - first).max(1.0) * (RIGHT - LEFT)).round();
    let y = |held: f64| {
        (BOTTOM - (held / step - f64::from(low)) / f64::from(high - low) * (BOTTOM - TOP)).round()
    };
    let signed = |amount: f64| {
        let sign = if amount < 0.0 { "−" } else { "+" };
        if amount == 0.0 { "0".into() } else { format!("{sign}{}", resource.amount(amount.abs() as u64)) }
    };
    html! {
        figure {
            figcaption { b { (title) } span.quiet { " growth since the first round" } }
            svg viewBox=(VIEW) role="img" aria-label={ (title) " by round" } {
                @for tick in (low..=high).map(|tick| f64::from(tick) * step) {
                    path.rule d={ "M" (LEFT) " " (y(tick)) "H" (RIGHT) } {}
                    text.end x=(LEFT - 8.0) y=(y(tick) + 4.0) { (signed(tick)) }
                }
                text x=(LEFT) y=(BOTTOM + 23.0) { "round " (first) }
                text.end x=(RIGHT) y=(BOTTOM + 23.0) { "round " (last) }
                @for (it, line) in series.iter().zip(&lines).rev() {
                    polyline class=(it.kind) points={ @for (round, held) in thinned(line) { (x(round)) "," (y(held)) " " } } {}
                }
            }
            ul.legend { @for it in series {
                @let [from, to] = [0, it.points.len() - 1].map(|place| it.points[place].1);
                li class=(it.kind) { (it.name) " " span.quiet {
                    (resource.amount(from))
                    @if it.points.iter().all(|(_, held)| *held == from) { " throughout" }
                    @else { " → " (resource.amount(to)) " (" (signed(to as f64 - from as f64)) ")" }
                } }
            } }
        }
    }
}

/// Thins `line` to its ends and the lowest and highest point of each stretch, so that no spike is lost.
pub fn thinned(line: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let by_height = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
    let stretches = line.chunks(line.len().div_ceil(MOST_POINTS / 2).max(1));
    let extremes = stretches.flat_map(|part| [part.iter().min_by(by_height), part.iter().max_by(by_height)]);
    let mut points = Vec::from_iter(extremes.chain([line.first(), line.last()]).flatten().copied());
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    points.dedup();
    points
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_the_ends_and_a_spike() {
        let height = |round| if round == 2345 { 900.0 } else { f64::from(round % 7) };
        let line = Vec::from_iter((1..=6000).map(|round| (f64::from(round), height(round))));
        let thin = super::thinned(&line);
        assert!(thin.len() <= super::MOST_POINTS + 2 && thin.contains(&(2345.0, 900.0)));
        assert_eq!((thin.first(), thin.last()), (line.first(), line.last()));
    }
}
