//! Made-up nights of 500 results, for `ci/bench`.
//!
//! `nights red SEED COUNT` prints how many of COUNT nights in a row are red by chance, and `nights write DIR COUNT`
//! stores so many.

#[path = "../tests/report/noise.rs"]
mod noise;
#[path = "../tests/report/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;

use std::collections::BTreeMap;
use std::path::Path;

use rankle::CaseResult;
use rankle_report::history::Plan;

/// Gives each result the bulk of a real one, which is what reading it costs.
fn write(folder: &Path, nights: usize) {
    let real =
        include_str!("../../cli/tests/stored/run-1/results.jsonl").lines().max_by_key(|line| line.len());
    let real: CaseResult = serde_json::from_str(real.unwrap()).unwrap();
    let mut matrix = noise::Matrix::new(1);
    for number in 0..nights {
        let night = folder.join(format!(
            "{}-{:02}-{:02}T011700Z",
            2026 + number / 336,
            1 + number / 28 % 12,
            1 + number % 28
        ));
        let mut lines = BTreeMap::<String, Vec<CaseResult>>::new();
        for mut result in matrix.night() {
            let real = real.clone();
            (result.ranks, result.findings, result.faults) = (real.ranks, real.findings, real.faults);
            (result.packages, result.control, result.record) = (real.packages, real.control, real.record);
            (result.reason, result.expected, result.rerun) = (real.reason, real.expected, real.rerun);
            lines.entry(result.toolchain.clone()).or_default().push(result);
        }
        let mut plan =
            Plan { format: Plan::FORMAT, matrix: lines.keys().cloned().collect(), ..Plan::default() };
        for (toolchain, results) in lines {
            synthetic::store(&night.join(&toolchain), &results);
            plan.cases.insert(toolchain, results.into_iter().map(|it| (it.case, it.variant)).collect());
        }
        std::fs::write(night.join(Plan::FILE), serde_json::to_string(&plan).unwrap()).unwrap();
    }
}

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1));
    let number = |word: &str| word.parse::<usize>().expect("SEED and COUNT are numbers");
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["red", seed, count] => println!("{}", noise::red_nights(number(seed) as u64, number(count))),
        ["write", folder, count] => write(folder.as_ref(), number(count)),
        _ => panic!("usage: nights red SEED COUNT | nights write DIR COUNT"),
    }
}
