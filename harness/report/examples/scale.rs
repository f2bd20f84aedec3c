//! Times the judging and reporting of made-up runs: jobs of 4,096 ranks, and 5,000 results.
//!
//! `cargo run --release -p rankle-report --example scale`

#[path = "../tests/report/synthetic.rs"]
mod synthetic;

use std::path::Path;
use std::time::Instant;

use rankle_report::{Report, Runs, html, terminal};

/// Reads the runs, and renders the terminal's report and the page. Returns the page's size in KiB.
fn report(folder: &Path, baseline: Option<&Path>) -> usize {
    let runs = Runs::load(&[folder]).unwrap();
    let baseline = baseline.map(|folder| Runs::load(&[folder]).unwrap());
    let report = Report::new(&runs, baseline.as_ref());
    std::hint::black_box(terminal::render(&report));
    html::render(&report).len() >> 10
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    for ending in ["hang", "crash", "reported", "leak"] {
        let run = scratch.path().join(ending);
        let record = synthetic::write_large_job(&run, ending, 4096);
        let (result, judged) = timed(|| synthetic::judge(&record, None));
        let (size, reported) = timed(|| report(&synthetic::store(&run, [result]), None));
        println!(
            "4096 ranks, {ending}: judged in {judged:.2} s, reported in {reported:.2} s, a page of {size} KiB"
        );
    }
    let [now, before] = [("now", 900), ("before", 300)].map(|(name, per_round)| {
        synthetic::store(&scratch.path().join(name), synthetic::many_results(5000, per_round))
    });
    let (size, reported) = timed(|| report(&now, Some(&before)));
    println!("5000 results against 5000: reported in {reported:.2} s, a page of {size} KiB");
}
