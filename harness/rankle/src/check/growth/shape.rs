//! Recognizes the shapes of a series that keeps rising: steady, even, or in steps.

/// A round, and what was held after it.
pub type Value = (f64, f64);

/// How much and how fast a series rises.
#[derive(Debug, Clone, Copy)]
pub struct Rise {
    pub amount: f64,
    pub per_round: f64,
}

const COARSE_WINDOWS: usize = 6;
/// How many windows the later half of a series is cut into. That leaves six rises on each side of the middle window.
const FINE_WINDOWS: usize = 13;
/// Up to this many steps are not a leak, however large or late they are.
pub const MOST_STEPS: usize = 2;

/// Finds a rise from each window to the next that exceeds the noise and continues at the end.
pub fn steady_rise(series: &[Value]) -> Option<Rise> {
    let coarse = windows(series, COARSE_WINDOWS);
    let [first, .., before_last, last] = coarse[..] else { return None };
    let whole = rise(first, last);
    if !coarse.windows(2).all(|pair| pair[1].1 > pair[0].1) || whole.amount <= 4.0 * noise(series) {
        return None;
    }
    let keeps_pace = rise(before_last, last).per_round >= rise(first, before_last).per_round / 2.0;
    let tail = &series[series.len() / 2..];
    if tail.len() < 2 * FINE_WINDOWS {
        return keeps_pace.then_some(whole);
    }
    let fine = windows(tail, FINE_WINDOWS);
    let rises = Vec::from_iter(fine.windows(2).map(|pair| pair[1].1 - pair[0].1));
    let (amount, noise) = (without_steps(rises.iter().copied()), noise(tail));
    let window = (fine[FINE_WINDOWS - 1].0 - fine[0].0) / rises.len() as f64;
    let rest = Rise { amount, per_round: amount / window / (rises.len() - MOST_STEPS) as f64 };
    if rest.amount <= 4.0 * noise {
        return None;
    }
    if keeps_pace && rest.per_round >= whole.per_round / 4.0 {
        return Some(whole);
    }
    // A small leak under a large cache or step shows as a straight line at the end.
    let (earlier, later) = rises.split_at(rises.len() / 2);
    let [earlier, later] = [earlier, later].map(|half| median(half.iter().copied()));
    let blur = 4.0 * noise / ((tail.len() / FINE_WINDOWS) as f64).sqrt();
    let is_straight = earlier.min(later) + blur >= 0.8 * earlier.max(later) && earlier.min(later) > blur;
    is_straight.then_some(rest)
}

/// How fast a long series rises, apart from a step or two that dwarf all its other rises.
pub fn pace_between_steps(series: &[Value]) -> Option<f64> {
    let fine = if series.len() >= 2 * FINE_WINDOWS { windows(series, FINE_WINDOWS) } else { return None };
    let mut rises =
        Vec::from_iter(fine.windows(2).map(|pair| (rise(pair[0], pair[1]), pair[1].0 - pair[0].0)));
    rises.sort_by(|a, b| b.0.per_round.total_cmp(&a.0.per_round));
    let steepest_usual = rises[MOST_STEPS].0.per_round;
    rises.retain(|(rise, _)| rise.per_round <= 2.0 * steepest_usual);
    let (amount, rounds) =
        rises.iter().fold((0.0, 0.0), |sum, (rise, rounds)| (sum.0 + rise.amount, sum.1 + rounds));
    Some(amount / rounds).filter(|pace| *pace > 0.0)
}

/// Finds a rise from each window to the next that exceeds the noise and is about the same each time.
pub fn even_rise(series: &[Value]) -> Option<Rise> {
    let coarse = windows(series, COARSE_WINDOWS);
    let [first, _, _, _, _, last] = coarse[..] else { return None };
    let whole = rise(first, last);
    let is_even = coarse.windows(2).all(|pair| rise(pair[0], pair[1]).per_round >= whole.per_round / 2.0);
    (is_even && whole.amount > 8.0 * noise(series)).then_some(whole)
}

/// Finds a pool that grows in chunks: at least three steps up and none down, spread over the series, with the next
/// step not overdue.
pub fn staircase(series: &[Value]) -> Option<Rise> {
    let (first, last) = (*series.first()?, *series.last()?);
    let whole = rise(first, last);
    let steps = steps(series, whole.amount / 32.0)?;
    let [first_step, .., before_last, last_step] = steps[..] else { return None };
    let longest_gap = steps.windows(2).map(|pair| pair[1].0 - pair[0].0).fold(0.0, f64::max);
    let climbs = steps.iter().map(|step| step.1).sum::<f64>() >= 0.75 * whole.amount
        && without_steps(steps.iter().map(|step| step.1)) >= whole.amount / 10.0;
    let spread = first_step.0 - first.0 <= 2.0 * longest_gap
        && last.0 - last_step.0 <= longest_gap
        && before_last.0 - first.0 >= (last.0 - first.0) / 4.0;
    let goes_on = last_step.1 / (last_step.0 - before_last.0) >= whole.per_round / 2.0;
    (climbs && spread && goes_on).then_some(whole)
}

/// Returns the round and size of each change of at least `least`, or `None` if one is a fall. Close changes are
/// merged.
fn steps(series: &[Value], least: f64) -> Option<Vec<Value>> {
    let (start, end) = (series.first()?.0, series.last()?.0);
    let close = ((end - start) / 50.0).floor();
    // Changes soon after the start are a cache that is still filling, and are merged into a step that is dropped.
    let mut steps = vec![(start, 0.0)];
    let changes = series.windows(2).map(|pair| (pair[1].0, pair[1].1 - pair[0].1));
    for (round, change) in changes.filter(|(_, change)| change.abs() >= least) {
        match steps.last_mut() {
            _ if change < 0.0 => return None,
            Some(step) if round - step.0 <= close => *step = (round, step.1 + change),
            // A change in the last round may be a spike.
            _ if round == end && close > 0.0 => {}
            _ => steps.push((round, change)),
        }
    }
    Some(steps.split_off(1))
}

fn rise(from: Value, to: Value) -> Rise {
    Rise { amount: to.1 - from.1, per_round: (to.1 - from.1) / (to.0 - from.0) }
}

/// Sums `rises` without the [`MOST_STEPS`] largest.
fn without_steps(rises: impl Iterator<Item = f64>) -> f64 {
    let mut rises = Vec::from_iter(rises);
    rises.sort_by(f64::total_cmp);
    rises.iter().rev().skip(MOST_STEPS).sum()
}

/// Cuts `series` into at most `most` equal parts, and returns the median of each.
fn windows(series: &[Value], most: usize) -> Vec<Value> {
    let count = series.len().min(most);
    let middle = |window: usize| {
        let part = &series[window * series.len() / count..(window + 1) * series.len() / count];
        (median(part.iter().map(|point| point.0)), median(part.iter().map(|point| point.1)))
    };
    (0..count).map(middle).collect()
}

/// The median absolute deviation of the change from one round to the next.
fn noise(series: &[Value]) -> f64 {
    let steps = || series.windows(2).map(|pair| pair[1].1 - pair[0].1);
    let usual_step = median(steps());
    median(steps().map(|step| (step - usual_step).abs()))
}

/// Returns the median. Of two middle values it takes the lower, since their mean would split one step into two.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
