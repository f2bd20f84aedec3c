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

/// The result of `work`, with its time by the clock and on the CPU.
fn timed<T>(work: impl FnOnce() -> T) -> (T, String) {
    let on_cpu = || {
        let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
        Some(statistics.split(' ').next()?.parse::<f64>().ok()? / 1e9)
    };
    let (start, cpu_before) = (Instant::now(), on_cpu());
    let result = work();
    let cpu = on_cpu().zip(cpu_before).map(|(after, before)| format!(" ({:.2} s of CPU)", after - before));
    (result, format!("{:.2} s{}", start.elapsed().as_secs_f64(), cpu.unwrap_or_default()))
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    for ending in ["hang", "crash", "reported", "leak"] {
        let run = scratch.path().join(ending);
        let record = synthetic::write_large_job(&run, ending, 4096);
        let (result, judged) = timed(|| synthetic::judge(&record, None));
        let (size, reported) = timed(|| report(&synthetic::store(&run, [result]), None));
        println!("4096 ranks, {ending}: judged in {judged}, reported in {reported}, a page of {size} KiB");
    }
    let [now, before] = [("now", 900), ("before", 300)].map(|(name, per_round)| {
        synthetic::store(&scratch.path().join(name), synthetic::many_results(5000, per_round))
    });
    let (size, reported) = timed(|| report(&now, Some(&before)));
    println!("5000 results against 5000: reported in {reported}, a page of {size} KiB");
}
