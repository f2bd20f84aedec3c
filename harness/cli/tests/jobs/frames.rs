//! The backtraces of crashes and hangs.

use rankle::prelude::*;
use rankle::{CaseResult, Record, judge};
use rstest::rstest;

use crate::support::*;

const ALONE: &str = "exec -n 1 --json --launcher direct --patience 1s";

fn alone(line: &str) -> CaseResult {
    Sandbox::new().rankle(&format!("{ALONE} {line}")).result()
}

/// The named functions of the worst finding, without the C library's.
fn functions(result: &CaseResult) -> Vec<&str> {
    let frames = result.findings[0].frames.iter().filter(|frame| !frame.library.starts_with("libc.so"));
    frames.filter_map(|frame| frame.function.as_deref()).collect()
}

#[rstest]
fn a_crash_starts_in_the_programs_own_function(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = Sandbox::new().exec(toolchain, "-- @frames/segv.c");
    assert_outcome(&result, Outcome::Crash, "died of SIGSEGV");
    let frames = &result.findings[0].frames;
    let places = frames.iter().map(|it| (it.function.as_deref().unwrap(), it.line.unwrap()));
    assert_eq!(Vec::from_iter(places), [("store", 6), ("main", 11)], "\n{result}");
    assert!(frames[0].file.as_ref().unwrap().ends_with("frames/segv.c"));
    assert!(result.to_string().contains("| store at "), "\n{result}");

    assert!(result.causes.iter().all(|it| it.cause == "rank_crashed"), "\n{result}");

    let record = Record::load(result.record.as_ref().unwrap()).unwrap();
    // Only Open MPI has a handler of its own here.
    let mut logs = record.ranks.iter().flat_map(|rank| &rank.logs);
    assert_eq!(
        logs.any(|log| log.text.contains("Process received signal")),
        toolchain == OPENMPI,
        "\n{result}"
    );
    let files =
        (0..2).flat_map(|rank| record.folder.join(format!("rank-{rank}")).read_dir().unwrap()).flatten();
    assert_eq!(files.filter(|it| it.file_name().to_string_lossy().starts_with("snapshot")).count(), 0);
}

#[rstest]
#[case("null_call", "SIGSEGV", &["null_call", "main"])]
#[case("assertion", "Assertion `nowhere' failed", &["assertion", "main"])]
#[case("overflow", "SIGSEGV", &["overflow"])]
#[case("overflow_in_thread", "SIGSEGV", &["overflow"])]
#[case("blocked", "SIGSEGV", &["blocked"])]
#[case("together", "SIGSEGV", &["together"])]
#[case("smashed", "SIGABRT", &["smashed"])]
#[case("no_descriptors", "SIGSEGV", &["no_descriptors", "main"])]
#[case("survive_then_crash", "SIGSEGV", &["plain", "main"])]
fn an_awkward_crash_has_frames(#[case] mode: &str, #[case] reason: &str, #[case] innermost: &[&str]) {
    let result = alone(&format!("-- @frames/ends.c {mode}"));
    assert_outcome(&result, Outcome::Crash, reason);
    assert!(functions(&result).starts_with(innermost), "\n{result}");
}

#[test]
fn a_programs_handler_works_as_without_us_and_the_frames_are_of_the_first_signal() {
    let result = alone("-- @frames/ends.c handled");
    assert_outcome(&result, Outcome::Crash, "died of SIGABRT");
    assert_eq!(output_of(&result, 0), "the handler ran\n");
    assert_eq!(functions(&result), ["handled", "main"]);
    assert_outcome(&alone("-- @frames/ends.c survive"), Outcome::Clean, "no errors");
}

#[test]
fn an_uncaught_exception_shows_its_message_and_the_inlined_function_that_threw() {
    let result = alone("-- @frames/throws.cpp");
    assert!(functions(&result).ends_with(&["mesh::check(int)", "mesh::refine(int)", "main"]), "\n{result}");
    assert!(result.findings[0].frames.iter().any(|frame| frame.is_in("mesh::refine")));
    let message =
        "message   terminate called after throwing an instance of 'std::length_error': too few cells";
    assert!(result.to_string().contains(message), "\n{result}");
}

#[test]
fn a_static_function_of_an_unloaded_plugin_is_named() {
    let script = format!(
        r#"echo 'static void on_release(void) {{}} void (*callback)(void) = on_release;' | cc -xc - -shared -fPIC -o plugin.so &&
        rankle {ALONE} -- "$FIXTURES/frames/ends.c" unloaded ./plugin.so"#
    );
    let result = Ran::of(&mut Sandbox::new().shell(&script)).result();
    assert_eq!(functions(&result), ["on_release", "unloaded", "main"], "\n{result}");
    assert_eq!(result.findings[0].frames[0].library, "plugin.so");
}

#[test]
fn a_sanitizers_error_has_its_message_and_frames() {
    let text = alone("--cflags -fsanitize=address -- @frames/ends.c past_block").to_string();
    assert!(
        text.contains("ERROR: AddressSanitizer: heap-buffer-overflow") && text.contains("| past_block at "),
        "{text}"
    );
}

#[test]
fn a_crash_below_a_script_has_frames() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"cc "$FIXTURES/frames/ends.c" -w -pthread -o ends && rankle {ALONE} -- sh -c './ends plain | cat'"#
    );
    assert_eq!(functions(&Ran::of(&mut sandbox.shell(&script)).result()), ["plain", "main"]);
}

#[rstest]
#[case::that_blocks_all_signals("", "stuck_and_deaf", &["stuck", "stuck_and_deaf", "main"])]
#[case::where_ptrace_is_refused("./without_ptrace", "stuck", &["stuck", "main"])]
fn a_hang_has_frames(#[case] prefix: &str, #[case] mode: &str, #[case] expected: &[&str]) {
    let script = format!(
        r#"cc "$FIXTURES/frames/without_ptrace.c" -o without_ptrace &&
        {prefix} "$RANKLE" {ALONE} --timeout 30s -- "$FIXTURES/frames/ends.c" {mode}"#
    );
    let result = Ran::of(&mut Sandbox::new().shell(&script)).result();
    assert_eq!(functions(&result), expected, "\n{result}");
    let listed = std::fs::read_to_string(result.record.unwrap().join("rank-0/backtrace.txt")).unwrap();
    assert!(listed.contains(" stuck at "), "{listed}");
}

#[test]
fn a_known_defect_shows_only_in_its_function() {
    let mut record = Record::load(alone("-- @frames/ends.c plain").record.unwrap()).unwrap();
    let mut verdict = |function: &str| {
        let defect = Expect::from(Outcome::Crash).found(Found::signal("SIGSEGV").in_function(function));
        record.case.known.clear();
        record.case = record.case.clone().known(When::default(), defect, "a report");
        judge(&record, None).verdict
    };
    assert_eq!(["plain", "main"].map(&mut verdict), [Verdict::Known; 2]);
    assert_eq!(["other_place", "pla"].map(&mut verdict), [Verdict::Fail; 2]);
}

#[test]
fn a_replay_tells_a_crash_in_another_function_apart() {
    let sandbox = Sandbox::new();
    let record = sandbox.rankle(&format!("{ALONE} -- @frames/ends.c plain")).result().record.unwrap();
    let replay = |options: &str| sandbox.rankle(&format!("replay '{}' {options}", record.display()));
    let said = |options: &str| replay(options).stdout();
    assert!(said("--json").contains(r#""same":true"#));
    let other = said("--env ELSEWHERE=1");
    assert!(other.contains("the crash was in plain and is in other_place"), "{other}");
}
