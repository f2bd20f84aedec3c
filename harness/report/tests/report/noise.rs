//! Seeded nights on which nothing changes but by chance. The benchmark uses them too.

use rankle::{CaseResult, Outcome, Verdict};
use rankle_report::Runs;
use rankle_report::history::History;

use crate::synthetic::result;

const RESULTS: usize = 500;
/// How often each intermittent defect shows, and its attempts. The catalogue's two show in 23% and in 83% or more.
const INTERMITTENT: [(f64, u32); 5] = [(0.03, 300), (0.23, 300), (0.83, 20), (0.37, 20), (0.5, 3)];

/// What a case does, night after night.
#[derive(Clone, Copy)]
enum Habit {
    Steady,
    /// Both `clean` and `reported` pass.
    EitherOutcome,
    Leak(u64),
    Intermittent {
        rate: f64,
        attempts: u32,
    },
}

/// A matrix of 500 results. As in the default run, a third are known defects and a tenth leak. Twenty are intermittent.
pub struct Matrix {
    cases: Vec<(CaseResult, Habit)>,
    random: fastrand::Rng,
}

impl Matrix {
    pub fn new(seed: u64) -> Self {
        let case = |number: usize| {
            let size = 100 + 37 * number as u64;
            let (rate, attempts) = INTERMITTENT[number / 25 % INTERMITTENT.len()];
            let (state, habit) = match number % 25 {
                0 => (
                    r#"known hang on_record={"outcomes":["hang"],"intermittent":true}"#.into(),
                    Habit::Intermittent { rate, attempts },
                ),
                1 => ("pass clean".into(), Habit::EitherOutcome),
                _ if number % 10 == 2 => (format!("known leak heap:{size}"), Habit::Leak(size)),
                2..=7 => ("known crash".into(), Habit::Steady),
                _ => ("pass reported".into(), Habit::Steady),
            };
            let words =
                format!("suite{}::case_{} mpich-4.{} {state}", number / 100, number / 20, number % 20);
            (serde_json::from_value(crate::synthetic::complete(result(&words))).unwrap(), habit)
        };
        Self { cases: (0..RESULTS).map(case).collect(), random: fastrand::Rng::with_seed(seed) }
    }

    pub fn night(&mut self) -> Vec<CaseResult> {
        let random = &mut self.random;
        let run = |(template, habit): &(CaseResult, Habit)| {
            let mut result = template.clone();
            result.seconds = 0.5 + random.f64();
            match *habit {
                Habit::Steady => {}
                Habit::EitherOutcome => {
                    result.outcome = Some([Outcome::Clean, Outcome::Reported][random.usize(..2)])
                }
                Habit::Leak(size) => {
                    // Measured sizes are within 1% of each other. A step may add an eighth before it is left out.
                    let step = if random.f64() < 0.1 { 0.125 } else { 0.0 };
                    result.leaks[0].per_round = (size as f64 * (0.98 + 0.04 * random.f64() + step)) as u64;
                }
                Habit::Intermittent { rate, attempts } => {
                    let misses = (0..attempts).take_while(|_| random.f64() >= rate).count();
                    result.earlier_attempts = vec!["earlier".into(); misses.min(attempts as usize - 1)];
                    if misses == attempts as usize {
                        (result.verdict, result.outcome) = (Verdict::Fixed, Some(Outcome::Clean));
                    }
                }
            }
            result
        };
        self.cases.iter().map(run).collect()
    }
}

/// How many of so many `nights` in a row are red.
pub fn red_nights(seed: u64, nights: usize) -> usize {
    let (mut matrix, mut history) = (Matrix::new(seed), History::default());
    let is_red = |night: &usize| {
        history.add(night.to_string(), None, matrix.night(), &Runs::default());
        history.is_red()
    };
    (0..nights).filter(is_red).count()
}

#[test]
fn chance_makes_less_than_one_night_in_200_red() {
    assert!(red_nights(1, 400) < 2);
}
