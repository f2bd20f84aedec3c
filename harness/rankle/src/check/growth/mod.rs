//! Tells a leak from noise, from a single step, and from a cache that levels off.
//!
//! Healthy stacks grow too: they warm up, fill caches and extend pools. So growth counts only if it goes on to the
//! end of the job, in one of the shapes that [`shape`] recognizes, and by more than the resource's minimum.

mod shape;
#[cfg(test)]
mod trials;

pub use shape::MOST_STEPS;
use shape::{Rise, Value, even_rise, pace_between_steps, staircase, steady_rise};

use crate::Resource;

pub const FEWEST_SAMPLES: usize = 6;

/// What was held after one round.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub round: u64,
    pub held: u64,
    /// The size of the round's buffer, where buffers vary.
    pub buffer: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Growth {
    /// The mean growth per round after warm-up, rounded up.
    pub per_round: u64,
    /// The growth from the first sample to the last.
    pub total: u64,
    /// Whether one or two large steps were left out of the mean.
    pub has_steps: bool,
}

impl Growth {
    /// Describes the growth that was found in `points`, as in `2 a round, 400 in 200 rounds`. A count's rate is rounded
    /// up to a whole number, and is left out where it would then contradict the total.
    pub fn describe(self, resource: Resource, points: &[Point]) -> String {
        let [first, last] = [points.first(), points.last()].map(|it| it.map_or(0, |point| point.round));
        let in_all = format!("{} in {last} rounds", resource.amount(self.total));
        let at_that_rate = self.per_round.saturating_mul(last.saturating_sub(first));
        match !resource.is_bytes() && at_that_rate > self.total.saturating_add(self.total / 4) {
            true => in_all,
            false => format!("{} a round, {in_all}", resource.amount(self.per_round)),
        }
    }
}

/// The least growth that counts: per round, and over all windows.
type Minimum = (f64, f64);

fn minimum_growth(resource: Resource) -> Minimum {
    match resource {
        Resource::Heap => (8.0, 512.0),
        // The kernel counts pages lazily, and allocators touch their arenas bit by bit.
        Resource::Rss => (1024.0, f64::from(1 << 20)),
        Resource::Mapped => (256.0, f64::from(64 << 10)),
        _ if resource.is_bytes() => (1.0, 512.0),
        _ => (0.0, 4.0),
    }
}

/// Finds a leak in `points`, which must number at least [`FEWEST_SAMPLES`].
pub fn leak(resource: Resource, points: &[Point]) -> Option<Growth> {
    at_least(minimum_growth(resource), resource, points)
}

/// Like [`leak`], for what one backtrace holds. That is counted exactly, and may be a small part of a leak, so any
/// amount counts.
pub fn share_of_leak(resource: Resource, points: &[Point]) -> Option<Growth> {
    at_least((0.0, 1.0), resource, points)
}

fn at_least(minimum: Minimum, resource: Resource, points: &[Point]) -> Option<Growth> {
    throughout(minimum, resource, points).or_else(|| in_tail(resource, points, points.len() / 4))
}

/// Whether growth sets in so late that it cannot be told from a cache that starts to fill.
pub fn starts_at_end(resource: Resource, points: &[Point]) -> bool {
    let mut lengths = std::iter::successors(Some(points.len() / 8), |length| Some(length / 2)).take(3);
    lengths
        .any(|length| in_tail(resource, points, length.max(FEWEST_SAMPLES).min(points.len() / 2)).is_some())
}

/// Finds even growth in the last `length` points. A tail is less evidence than a whole series, so the limits are
/// higher.
fn in_tail(resource: Resource, points: &[Point], length: usize) -> Option<Growth> {
    let tail = &points[points.len() - length..];
    let (first, last) = (tail.first()?, tail.last()?);
    let series = Vec::from_iter(tail.iter().map(|point| (point.round as f64, point.held as f64)));
    let (least_rate, least_rise) = minimum_growth(resource);
    let least_rise = if resource.is_bytes() { least_rise.max(f64::from(16 << 10)) } else { least_rise };
    let has_fixed_buffer = tail.iter().all(|point| point.buffer == first.buffer);
    let rise = even_rise(&series)
        .filter(|it| has_fixed_buffer && it.per_round >= least_rate && it.amount >= least_rise)?;
    let total = last.held.saturating_sub(points[0].held);
    Some(Growth { per_round: rise.per_round.ceil() as u64, total, has_steps: false })
}

fn throughout(minimum: Minimum, resource: Resource, points: &[Point]) -> Option<Growth> {
    let (first, last) = (points.first()?, points.last()?);
    let start = after_warm_up(points)?;
    let series = |value: &dyn Fn(usize) -> f64| -> Vec<Value> {
        (start..points.len()).map(|at| (points[at].round as f64, value(at))).collect()
    };
    let held = series(&|at| points[at].held as f64);
    let (least_rate, least_rise) = minimum;
    let counts = |rise: &Rise| rise.per_round >= least_rate && rise.amount >= least_rise;
    let steady = steady_rise(&held).filter(counts);
    let rise = steady.or_else(|| staircase(&held).filter(counts))?.amount;

    // A cache of a few buffers grows as the buffers do, so measure the growth in buffers.
    let largest_so_far = |largest: &mut u64, point: &Point| {
        *largest = point.buffer.unwrap_or_default().max(*largest);
        Some(*largest as f64)
    };
    let unit: Vec<f64> = points.iter().scan(1, largest_so_far).collect();
    let buffer_rise = unit[points.len() - 1] - unit[start];
    if resource.is_bytes() && buffer_rise > 0.0 && rise >= buffer_rise / 2.0 {
        let in_buffers = series(&|at| (points[at].held as f64 - first.held as f64) / unit[at]);
        steady_rise(&in_buffers).filter(|buffers| buffers.amount >= 1.0)?;
    }
    let settled = &points[start];
    let (grown, rounds) =
        (last.held.saturating_sub(settled.held), last.round.saturating_sub(settled.round).max(1));
    // Round bytes to the nearest, or a few stray bytes of the allocator's would add one byte to every round.
    let mean =
        if resource.is_bytes() { ((grown + rounds / 2) / rounds).max(1) } else { grown.div_ceil(rounds) };
    // Leave steps out, or a pool that happens to grow once could make the same leak look twenty times as large.
    let pace = steady.and_then(|_| pace_between_steps(&held)).map(|pace| pace.ceil() as u64);
    let pace = pace.filter(|pace| mean > pace + pace / 8);
    Some(Growth {
        per_round: pace.unwrap_or(mean),
        total: last.held.saturating_sub(first.held),
        has_steps: pace.is_some(),
    })
}

fn after_warm_up(points: &[Point]) -> Option<usize> {
    let (first, last) = (points.first()?.round, points.last()?.round);
    points.iter().position(|point| point.round > first + last.saturating_sub(first) / 4)
}

pub fn rise_after_warm_up(points: &[Point]) -> Option<u64> {
    Some(points.last()?.held.saturating_sub(points.get(after_warm_up(points)?)?.held))
}

/// Returns a rise after warm-up that is not a leak, but is too large to ignore and not explained by growing buffers.
pub fn late_rise(resource: Resource, points: &[Point]) -> Option<u64> {
    let (settled, last) = (points.get(after_warm_up(points)?)?, points.last()?);
    let least = if resource.is_bytes() { 1 << 20 } else { 4 };
    Some(last.held.saturating_sub(settled.held))
        .filter(|rise| *rise >= least && last.buffer == settled.buffer)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const MIB: u64 = 1 << 20;

    fn jitter(round: u64) -> u64 {
        (round.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40)
            % 2000
    }

    #[rstest]
    #[case::steady(Resource::Heap, |round| 48 * round, true)]
    #[case::under_noise(Resource::Heap, |round| 64 * round + jitter(round), true)]
    #[case::in_steps(Resource::Rss, |round| round / 20 * 132 * 1024, true)]
    #[case::descriptors(Resource::Fds, |round| round / 10, true)]
    #[case::in_a_few_large_steps(Resource::Heap, |round| round / 70 * MIB + jitter(round), true)]
    #[case::a_pool_that_fills_in_steps(Resource::Heap, |round: u64| round.min(280) / 40 * MIB, false)]
    #[case::three_steps_at_once(Resource::Heap, |round: u64| round.saturating_sub(397) * MIB, false)]
    #[case::starts_late(Resource::Heap, |round: u64| round.saturating_sub(285) * 4096 + jitter(round), true)]
    #[case::mappings(Resource::Mapped, |round| 4096 * round, true)]
    #[case::flat(Resource::Heap, |_| 0, false)]
    #[case::noise(Resource::Heap, jitter, false)]
    #[case::one_step(Resource::Heap, |round| if round > 300 { MIB } else { 0 }, false)]
    #[case::cache(Resource::Heap, |round: u64| 4096 * round.min(256), false)]
    #[case::cache_that_fills_late(Resource::Heap, |round: u64| 4096 * round.min(330), false)]
    #[case::a_cache_of_large_entries_and_a_step(Resource::Heap, |round: u64| round.min(150) / 10 * MIB + round / 330 * 4 * MIB, false)]
    #[case::ever_slower(Resource::Heap, |round| MIB - MIB / round, false)]
    #[case::settles_to_a_trickle(Resource::Heap, |round: u64| 86 * round.min(100) + 2 * round, false)]
    #[case::sawtooth(Resource::Heap, |round| 4096 * (round % 64), false)]
    fn four_hundred_rounds(#[case] resource: Resource, #[case] held: fn(u64) -> u64, #[case] leaks: bool) {
        let points: Vec<_> =
            (1..=400).map(|round| Point { round, held: MIB + held(round), buffer: None }).collect();
        assert_eq!(leak(resource, &points).is_some(), leaks);
    }

    #[rstest]
    #[case::every_buffer([2, 6, 12, 20, 30, 42, 56, 72], Some((12, 70)))]
    #[case::all_but_the_first([0, 4, 10, 18, 28, 40, 54, 70], Some((12, 70)))]
    #[case::the_last_buffer([2, 4, 6, 8, 10, 12, 14, 16], None)]
    #[case::the_last_two([2, 6, 10, 14, 18, 22, 26, 30], None)]
    #[case::the_last_four([2, 6, 12, 20, 28, 36, 44, 52], None)]
    #[case::up_to_a_size([2, 6, 12, 16, 12, 14, 16, 18], None)]
    fn buffers_that_grow_by_two_mib(#[case] mib: [u64; 8], #[case] growth: Option<(u64, u64)>) {
        let point = |(round, mib): (u64, u64)| Point {
            round,
            held: (400 + mib) * MIB,
            buffer: Some(2 * round * MIB),
        };
        let found = leak(Resource::Device, &Vec::from_iter((1..).zip(mib).map(point)));
        assert_eq!(found.map(|growth| (growth.per_round / MIB, growth.total / MIB)), growth);
    }

    #[rstest]
    #[case::in_the_last_rounds(|round: u64| round.saturating_sub(92) * MIB, true)]
    #[case::one_last_step(|round| round / 99 * MIB, false)]
    #[case::noise(jitter, false)]
    fn growth_at_the_very_end_is_open(#[case] held: fn(u64) -> u64, #[case] is_open: bool) {
        let points = Vec::from_iter((1..=100).map(|round| Point { round, held: held(round), buffer: None }));
        assert_eq!((leak(Resource::Heap, &points), starts_at_end(Resource::Heap, &points)), (None, is_open));
    }

    #[rstest]
    fn a_step_does_not_change_the_size_of_a_leak(
        #[values(16 << 10, MIB)] size: u64,
        #[values(103, 177, 300, 399)] at: u64,
    ) {
        let point =
            |round| Point { round, held: 176 * round + if round >= at { size } else { 0 }, buffer: None };
        let found = leak(Resource::Heap, &Vec::from_iter((1..=400).map(point)));
        assert_eq!(found, Some(Growth { per_round: 176, total: 176 * 399 + size, has_steps: true }));
    }

    #[rstest]
    #[case::each_round(|round| 2 * round, "2 a round, 398 in 200 rounds")]
    #[case::now_and_then(|round: u64| round.div_ceil(32), "6 in 200 rounds")]
    #[case::between_whole_numbers(|round| round * 5 / 4, "249 in 200 rounds")]
    fn a_counts_rate_never_contradicts_its_total(#[case] held: fn(u64) -> u64, #[case] text: &str) {
        let points = Vec::from_iter((1..=200).map(|round| Point { round, held: held(round), buffer: None }));
        assert_eq!(leak(Resource::Maps, &points).unwrap().describe(Resource::Maps, &points), text);
    }

    #[test]
    fn a_small_leak_does_not_hide_behind_growing_buffers() {
        let point = |round| Point { round, held: 160 * round, buffer: Some(round * MIB) };
        let found = leak(Resource::Heap, &Vec::from_iter((1..=100).map(point)));
        assert_eq!(found, Some(Growth { per_round: 160, total: 160 * 99, has_steps: false }));
    }

    #[test]
    fn stray_bytes_leave_the_size_of_a_leak_alone() {
        let point = |round| Point { round, held: MIB + 176 * round + 16 * (round / 350), buffer: None };
        assert_eq!(leak(Resource::Heap, &Vec::from_iter((1..=400).map(point))).unwrap().per_round, 176);
    }
}
