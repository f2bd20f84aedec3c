//! Made-up runs of any size, for `ci/bench` to time.
//!
//! `scale write DIR KIND SIZE` makes one, and `scale read DIR` judges and reports it. SIZE counts `rounds`, `lines` of a
//! log, `results`, or the ranks of a job that ends in `hang`, `crash`, `reported` or `leak`.

#[path = "../tests/report/synthetic.rs"]
#[allow(dead_code)]
mod synthetic;

use std::path::Path;

use rankle::Resource;
use rankle_report::{Report, Runs, html, terminal};
use synthetic::{Doings, many_results, store};

fn write(folder: &Path, kind: &str, size: u32) {
    let two_ranks = |doings: &dyn Fn(u32) -> Doings| {
        let case = synthetic::case("large::job", 2).watch([Resource::Heap]).no_control("it is made up");
        synthetic::write_record(&folder.join("now/large").join(kind), &case, "site-1.0", doings)
    };
    let line =
        |number| format!("step {number} has sent its gradients from {:#x} without an error\n", 64 * number);
    match kind {
        "rounds" => two_ranks(&|_| Doings::leaking_for(size.into(), 64)),
        "lines" => two_ranks(&|_| Doings { log: (0..size).map(line).collect(), ..Doings::leaking(4096) }),
        "results" => {
            store(&folder.join("before"), many_results(size as usize, 300));
            store(&folder.join("now"), many_results(size as usize, 900))
        }
        ending => synthetic::write_large_job(&folder.join("now"), ending, size),
    };
}

fn read(folder: &Path) {
    let (now, before) = (folder.join("now"), folder.join("before"));
    for record in std::fs::read_dir(now.join("large")).into_iter().flatten() {
        let _ = std::fs::remove_file(now.join("results.jsonl"));
        store(&now, [synthetic::judge(&record.unwrap().path(), None)]);
    }
    let (runs, baseline) =
        (Runs::load(&[now]).unwrap(), before.exists().then(|| Runs::load(&[before]).unwrap()));
    let report = Report::new(&runs, baseline.as_ref());
    println!("{}\nThe page has {} KiB", terminal::render(&report), html::render(&report).len() >> 10);
}

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["write", folder, kind, size] => {
            write(folder.as_ref(), kind, size.parse().expect("SIZE is a number"))
        }
        ["read", folder] => read(folder.as_ref()),
        _ => panic!("usage: scale write DIR KIND SIZE | scale read DIR"),
    }
}
