//! `rankle report` on real runs, and the page that `rankle run` leaves.

#[path = "jobs/support.rs"]
#[allow(dead_code, unused_imports)]
mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::{MPICH, Ran, Sandbox};

#[test]
fn the_leak_of_a_new_ucx_comes_first_and_fails_though_it_is_known() {
    let sandbox = Sandbox::new();
    for (version, folder) in [("1.20.1", "old"), ("1.21.0", "new")] {
        let ran =
            sandbox.rankle(&format!("run ucx::same_process_fragments --toolchain ucx-{version} --out out"));
        assert_eq!(ran.status(), 0, "{}", ran.stderr());
        assert!(ran.stdout().ends_with("/out/report.html\n"), "{}", ran.stdout());
        fs::rename(sandbox.path("out"), sandbox.path(folder)).unwrap();
    }
    assert_eq!(sandbox.rankle("report new").status(), 0);
    assert_eq!(sandbox.rankle("report old --baseline new").status(), 0);

    let ran =
        sandbox.rankle("report new --baseline old --html a/page --junit a/junit --markdown a/text --json");
    let start = "FAILED: 1 regression\n\n1 regression\n  ucx::same_process_fragments on ucx-1.21.0 [virtual]: \
                 pass (clean) → known (leak)\n    versions  ucx 1.20.1 → 1.21.0\n";
    assert!(ran.status() == 1 && ran.stderr().starts_with(start), "{}", ran.stderr());
    let lines = Vec::from_iter(ran.stdout().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!((&lines[0]["change"], &lines[1]["passed"]), (&json!("regression"), &json!(false)));

    let read = |name: &str| fs::read_to_string(sandbox.path(name)).unwrap();
    assert!(["a/page", "a/junit", "a/text"].iter().all(|name| read(name).contains("ucx 1.20.1 → 1.21.0")));
    // This run and its control, and with a baseline that too.
    assert_eq!(["new/report.html", "a/page"].map(|name| read(name).matches("<polyline").count()), [2, 3]);

    for (options, message) in [
        ("--baseline absent", "cannot use the baseline: cannot read \"absent\""),
        ("--html a --markdown kept", "cannot write \"a\""),
        ("--junit old/results.jsonl", "is where results are kept"),
    ] {
        let ran = sandbox.rankle(&format!("report new {options}"));
        assert!(ran.status() == 2 && ran.stderr().contains(message), "{}", ran.stderr());
    }
    assert!(read("kept").starts_with("# Passed"));
}

#[test]
fn an_interrupted_run_leaves_a_page_that_says_so() {
    let sandbox = Sandbox::new();
    let line =
        format!("run --exact mpi::short_receive --toolchain {MPICH} --repeat 1000 -j 1 --json --out out");
    let mut harness = sandbox.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(harness.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", harness.id())]).status().unwrap().success()
    );
    let ran = Ran(harness.wait_with_output().unwrap());
    assert!(ran.stderr().contains("/out/report.html\n"), "{}", ran.stderr());
    let page = fs::read_to_string(sandbox.path("out/report.html")).unwrap();
    assert!(page.contains("Failed: a run did not finish") && page.contains("MPI_ERR_TRUNCATE"));
}
