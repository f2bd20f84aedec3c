//! Programs that end their own rounds and report wrong data, in C, C++, Python and Rust.

use std::process::Command;

use rankle::Outcome::{self, *};
use rankle::{CaseResult, Record};
use rstest::rstest;

use crate::support::*;

const WRONG_SUM: &str = "on rank 0, the program reported wrong data: the sum of round 3 is odd";

fn alone(sandbox: &Sandbox, line: &str) -> CaseResult {
    sandbox.rankle(&format!("exec -n 1 --json --launcher direct {line}")).result()
}

/// Runs `script` where `rankle.h` and `rounds.c` are, as a user who builds their own program would.
fn build(sandbox: &Sandbox, script: &str) {
    let script = format!(r#"rankle header >rankle.h && cp "$FIXTURES/marks/rounds.c" . && {script}"#);
    let built = Ran::of(&mut sandbox.shell(&script));
    assert_eq!(built.status(), 0, "{}", built.stderr());
}

#[rstest]
#[case("-- @marks/rounds.c healthy 40", Clean, "heap, resident memory")]
#[case("-- @marks/rounds.c leak 40", Leak, "heap of rank 0 grew by 4.0 KiB a round")]
#[case(
    "-- @marks/rounds.c leak 5",
    Clean,
    "leaks not watched (that takes 6 rounds, and the program ended 5)"
)]
#[case("--watch fds -- @marks/rounds.c leak 40", Clean, "descriptors stayed level over 40 rounds")]
#[case("-- @marks/rounds.c wrong 40", Corruption, WRONG_SUM)]
#[case("-- python3 @marks/rounds.py healthy", Clean, "stayed level over 40 rounds")]
#[case("-- python3 @marks/rounds.py leak", Leak, "fds of rank 0 grew by 1 a round")]
#[case("-- python3 @marks/rounds.py wrong", Corruption, "wrong data: round 0 is off")]
fn marks_need_no_option(#[case] line: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    assert_outcome(&alone(&Sandbox::new(), line), outcome, reason);
}

#[rstest]
#[case::only_one_rank_marks("", "leak 40", Leak, "heap of rank 0 grew")]
#[case::a_round_is_progress("--patience 1s", "polls 25", Clean, "")]
#[case::a_call_overrides_the_marks("--sample-on MPI_Barrier", "leak 40", None, "ended 0 rounds")]
fn under_mpi(
    #[case] options: &str,
    #[case] arguments: &str,
    #[case] outcome: impl Into<Option<Outcome>>,
    #[case] reason: &str,
) {
    let line = format!("{options} --cflags -DWITH_MPI -- @marks/rounds.c {arguments}");
    assert_outcome(&Sandbox::new().exec(MPICH, &line), outcome, reason);
}

#[rstest]
#[case::position_independent("cc -std=c99 $STRICT -O2 -fPIE -pie rounds.c -o app")]
#[case::at_a_fixed_address("cc -std=c99 $STRICT -fno-pie -no-pie rounds.c -o app")]
#[case::cpp("c++ -std=c++11 $STRICT -x c++ rounds.c -o app")]
#[case::in_a_library("cc $STRICT -shared -fPIC -Wl,-z,defs rounds.c -o libapp.so && cc ./libapp.so -o app")]
fn the_header_needs_no_library(#[case] compile: &str) {
    let sandbox = Sandbox::new();
    build(&sandbox, &format!("STRICT='-I. -Wall -Wextra -pedantic -Werror'; {compile}"));
    assert_outcome(&alone(&sandbox, "-- ./app wrong 40"), Corruption, WRONG_SUM);
    assert_outcome(&alone(&sandbox, "--watch heap -- ./app leak 40"), Leak, "heap of rank 0 grew");

    let outside = Ran::of(&mut sandbox.shell("./app wrong 40"));
    assert_eq!((outside.status(), outside.stdout() + &outside.stderr()), (0, String::new()));
}

#[test]
fn marks_that_come_as_a_surprise_leave_the_heap_out() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc -I. -shared -fPIC rounds.c -o libapp.so && cc ./libapp.so -o app");
    assert_outcome(&alone(&sandbox, "-- ./app healthy 40"), Clean, "heap not watched (use --watch heap)");
}

#[test]
fn reports_are_bounded_and_stay_text() {
    let sandbox = Sandbox::new();
    let shown = sandbox.rankle("exec -n 1 --launcher direct --out out -- @marks/rounds.c flood 100").stdout();
    assert!(shown.contains("reported wrong data") && !shown.contains("\x1b[2J"), "{shown}");

    let record = Record::load(alone(&sandbox, "-- @marks/rounds.c flood 100").record.unwrap()).unwrap();
    let events = record.ranks[0].events.iter().map(|event| serde_json::to_string(event).unwrap());
    let reports = Vec::from_iter(events.filter(|event| event.contains("wrong_data")));
    assert_eq!(reports.len(), 16);
    assert!(reports.iter().all(|report| report.len() < 600), "{reports:?}");
}

#[test]
fn a_bundle_is_compiled_with_the_header() {
    let sandbox = Sandbox::new();
    let record = alone(&sandbox, "-- @marks/rounds.c wrong 40").record.unwrap();
    assert_eq!(sandbox.rankle(&format!("bundle {record:?} -o bug.tar.gz")).status(), 0);
    assert_outcome(&sandbox.rankle("replay --json bug.tar.gz").results()[0], Corruption, WRONG_SUM);
}

fn rank_in_rust(mode: &str) {
    for round in 0..40 {
        match mode {
            "leak" => std::mem::forget(std::hint::black_box(vec![1_u8; 4096])),
            _ => rankle_marks::wrong_data(format_args!("round\0{round} is off")),
        }
        rankle_marks::end_round();
    }
}

/// The rank is this very test, run with a variable set.
#[test]
fn in_rust() {
    if let Ok(mode) = std::env::var("MARKS_MODE") {
        return rank_in_rust(&mode);
    }
    let (program, arguments) = (std::env::current_exe().unwrap(), "--exact marks::in_rust");
    let run = |mode: &str| {
        alone(&Sandbox::new(), &format!("--watch heap --env MARKS_MODE={mode} -- {program:?} {arguments}"))
    };
    assert_outcome(&run("leak"), Leak, "heap of rank 0 grew by 4.0 KiB a round");
    assert_outcome(&run("wrong"), Corruption, "wrong data: round 0 is off");

    let outside = Ran::of(Command::new(&program).args(arguments.split(' ')).env("MARKS_MODE", "wrong"));
    assert_eq!(outside.status(), 0);
}
