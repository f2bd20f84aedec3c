//! The leak check on seeded series of heap samples, each with noise, and with spikes, steps and a cache by chance.

use fastrand::Rng;

use super::{Point, leak};
use crate::Resource;

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;

/// Draws a number from a log-uniform distribution.
fn between(rng: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(rng.f64())
}

fn series(seed: u64, rounds: u64, per_round: f64) -> Vec<Point> {
    // The check was tuned on seeds below two million, so those prove little.
    let rng = &mut Rng::with_seed(2_000_000 + seed);
    let noise = between(rng, 1.0, 2.0 * KIB);
    let spike = if rng.bool() { between(rng, KIB, MIB) } else { 0.0 };
    let cache = if rng.bool() { between(rng, KIB, 64.0 * MIB) } else { 0.0 };
    let (full_at, slows_down) = (rounds as f64 * (0.02 + 0.58 * rng.f64()), rng.bool());
    // A rank that gives memory back starts afresh, as a sawtooth does, so leaks have only steps up.
    let steps = Vec::from_iter((0..rng.u32(0..=2)).map(|_| {
        let sign = if per_round == 0.0 && rng.u8(0..4) == 0 { -1.0 } else { 1.0 };
        (rng.u64(1..=rounds), sign * between(rng, KIB, 16.0 * MIB))
    }));
    let point = |round: u64| {
        let share = (round as f64 / full_at).min(1.0);
        let cached = cache * if slows_down { 1.0 - (-5.0 * share).exp() } else { share };
        let stepped: f64 = steps.iter().filter(|(at, _)| *at <= round).map(|(_, size)| size).sum();
        let passing = noise * rng.f64() + if rng.u8(0..50) == 0 { spike } else { 0.0 };
        let held = 64.0 * MIB + per_round * round as f64 + cached + stepped + passing;
        Point { round, held: held as u64, buffer: None }
    };
    (1..=rounds).map(point).collect()
}

fn hold(trials: u64) {
    let leaks = |seed, rounds, per_round| leak(Resource::Heap, &series(seed, rounds, per_round)).is_some();
    let false_alarms = Vec::from_iter((0..trials).filter(|seed| leaks(*seed, 100 + seed % 901, 0.0)));
    let misses = Vec::from_iter((0..trials).filter(|seed| !leaks(*seed, 1000, 64.0)));
    println!("{} false alarms and {} missed leaks in {trials} series each", false_alarms.len(), misses.len());
    assert_eq!((false_alarms, misses), (vec![], vec![]), "their seeds");
}

#[test]
fn no_false_alarm_and_no_miss() {
    hold(500);
}

#[test]
#[ignore = "for ci/soak"]
fn soak_no_false_alarm_and_no_miss() {
    hold(10_000);
}
