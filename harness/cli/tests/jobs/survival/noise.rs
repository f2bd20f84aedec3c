//! Ranks that print too much, and what is no text; readers that go away.

use std::fs;
use std::process::Stdio;

use rankle::Outcome;
use rstest::rstest;

use super::*;

/// With a NUL, bytes that are no UTF-8, escapes for a terminal, and markup.
const LAST_WORDS: &str =
    r"UCX  ERROR a\000b\377\376c\033[2J\033]0;title\007\302\233<script>alert(1)</script>\n";

/// A rank prints `bytes` of `flood`, and fails. rankle and the job have 1 GiB of addresses each.
fn survives(flood: &str, bytes: u64) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    fs::write(sandbox.path("rank"), format!("{flood} | head -c {bytes}; printf '\\n{LAST_WORDS}'; exit 3"))
        .unwrap();
    let script = "export MALLOC_ARENA_MAX=1; ulimit -v 1048576
        rankle exec -n 1 --toolchain $MPICH --timeout 10m --out out -- sh rank
        rankle report out --html page.html --junit junit.xml --markdown summary.md";
    let ran = Ran::of(&mut sandbox.shell(script));
    assert_eq!((ran.status(), ran.stderr().as_str()), (1, ""));

    let [result] = &stored_results(&sandbox.path("out/results.jsonl"))[..] else { panic!("not one result") };
    assert_outcome(result, Outcome::Reported, "rank 0 logged: UCX  ERROR a\0b\u{fffd}\u{fffd}c");
    let record = result.record.as_ref().unwrap();
    assert!(
        entries(&record.join("rank-0")).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>() < 7 << 20
    );
    let files =
        ["page.html", "junit.xml", "summary.md"].map(|name| fs::read_to_string(sandbox.path(name)).unwrap());
    assert!(!files[0].contains("<script>alert"));
    for shown in files.iter().chain([&ran.stdout()]) {
        assert!(shown.contains("ERROR a") && shown.len() < 100_000, "{shown:.2000}");
        assert_eq!(shown.chars().find(|c| c.is_control() && !"\n\t".contains(*c)), None, "{shown:.2000}");
    }
}

#[rstest]
#[case::one_line_of_nuls("cat /dev/zero")]
fn a_flood_is_cut_and_shown_safely(#[case] flood: &str) {
    survives(flood, 9 << 20);
}

#[rstest]
#[case::one_line_of_nuls("cat /dev/zero")]
#[case::no_utf8(r"tr '\0' '\377' </dev/zero")]
#[case::empty_lines("yes ''")]
#[case::noise("cat /dev/urandom")]
#[ignore = "prints gigabytes"]
fn soak_a_flood_of_gigabytes(#[case] flood: &str) {
    survives(flood, 5 << 29);
}

#[test]
fn silence_is_not_claimed_of_a_log_that_was_cut() {
    let sandbox = Sandbox::new();
    let fault = "--fault rank=1,call=MPI_Allreduce,datatype=MPI_UNSIGNED";
    let quiet = sandbox.exec(MPICH, &format!("{fault} -- @allreduce.c"));
    assert_outcome(&quiet, Outcome::Unnoticed, "");
    let program = quiet.record.unwrap().join("program");
    let script = "\"$0\"; [ $RANKLE_RANK = 0 ] || head -c 7000000 /dev/zero";
    let loud = sandbox.exec(MPICH, &format!("{fault} -- sh -c '{script}' {program:?}"));
    assert_outcome(&loud, None, "rank 1 printed too much to keep");
}

#[rstest]
#[case("run --exact mpi::short_receive --toolchain mpich-5.0.2 --repeat 2", 0, 2)]
#[case("run cray:: --evidence virtual --json", 1, 1)]
#[case("exec -n 1 --toolchain mpich-5.0.2 --launcher direct --save case.toml -- true", 0, 1)]
#[case("exec -n 1 --toolchain mpich-5.0.2 -- ./missing", 2, 0)]
fn a_reader_that_has_gone_changes_nothing(#[case] line: &str, #[case] status: i32, #[case] least: usize) {
    let (sandbox, (_, closed)) =
        (Sandbox::new(), std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap());
    let mut command = sandbox.command(line);
    command.env("RANKLE_OUT", "out").stdout(closed.try_clone().unwrap()).stderr(Stdio::from(closed));
    assert_eq!(command.status().unwrap().code(), Some(status));
    assert!(least == 0 || stored_results(&sandbox.path("out/results.jsonl")).len() >= least);
}
