//! A night that is interrupted, and goes on.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use rankle::CaseResult;
use rstest::rstest;

use crate::support::{MPICH, Ran};
use crate::{NIGHTLY, Site, assert_says};

/// A site whose night got `signal` after the result of `mine::a`, while `mine::b` was waiting.
fn stopped(signal: &str) -> (Site, CaseResult) {
    let site = Site::with_cases(&["a", "b"], "");
    let waiting = site
        .read("rankle-cases/b.toml")
        .replace("'b.c'", &format!("'b.c', args = [{:?}]", site.0.path("wait")));
    site.write("rankle-cases/b.toml", &waiting);
    site.write("wait", "");
    site.write("status.txt", "0");
    let mut night = site.0.command(NIGHTLY).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while site.results(MPICH).is_empty() {
        assert!(night.try_wait().unwrap().is_none(), "{}", Ran(night.wait_with_output().unwrap()).stdout());
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_says(&site.night(""), 2, "another night is running");
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", night.id())])
            .status()
            .unwrap()
            .success()
    );
    let ran = Ran(night.wait_with_output().unwrap());
    if signal != "KILL" {
        assert_says(&ran, 130, "the same command resumes");
        assert!(site.read("nights/latest/report.md").contains("did not finish"));
    }
    fs::remove_file(site.0.path("wait")).unwrap();
    let first = site.results(MPICH).remove(0);
    (site, first)
}

#[rstest]
fn it_runs_only_what_has_no_result(#[values("TERM", "KILL")] signal: &str) {
    let (site, first) = stopped(signal);
    assert_says(&site.0.rankle("report nights/latest"), 1, "a run did not finish");
    let results = format!("nights/latest/{MPICH}/results.jsonl");
    site.write(&results, &(site.read(&results) + "{\"schema\": 1, \"ca"));
    assert_says(&site.night(""), 0, "Resuming");
    let results = site.results(MPICH);
    assert!(results.len() == 2 && results[0] == first && site.nights().len() == 1, "{results:?}");
    assert_says(&site.night(""), 0, "Starting");
}

#[rstest]
#[case::the_program("rankle-cases/a.c", "return status;", "return 3;")]
#[case::the_case("rankle-cases/a.toml", "ranks = 1", "ranks = 1\nenv = { CRASH = '1' }")]
#[case::an_input("status.txt", "0", "33")]
fn and_whatever_has_changed(#[case] file: &str, #[case] from: &str, #[case] to: &str) {
    let (site, first) = stopped("TERM");
    site.write(file, &site.read(file).replace(from, to));
    assert_says(&site.night(""), 1, "FAIL  mine::a");
    assert!(site.nights().len() == 1 && site.results(MPICH).len() == 2);
    assert!(
        site.read(&format!("nights/latest/{MPICH}/superseded.jsonl")).contains(&first.experiment.unwrap())
    );
}

#[rstest]
fn other_options_start_another(#[values("--fresh", "mine::a")] option: &str) {
    let (site, _) = stopped("INT");
    assert_says(&site.night(option), 0, "Starting");
    // The results of the first would pass for older than these.
    assert_says(&site.night(""), 0, "Starting");
    assert_eq!(site.nights().len(), 3);
}
