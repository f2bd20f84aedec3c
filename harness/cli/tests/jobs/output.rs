//! Wrong results, and what a summary says was checked.

use std::fs;

use rankle::prelude::*;
use rankle::workload::Program;
use rankle::{CaseResult, Record, judge};
use rstest::rstest;

use crate::support::*;

const SHORT_SEND: &str = "--fault rank=1,call=MPI_Send,count=-10";
const LATE_SEND: &str = "--fault rank=1,call=MPI_Send,delay=20ms";
const CORRUPTION: Option<Outcome> = Some(Outcome::Corruption);
const CLEAN: Option<Outcome> = Some(Outcome::Clean);

fn script(text: &str) -> Case {
    Case::new("test::output", Program::new("sh").args(["-c", text])).ranks(1)
}

/// `case` with a fault that sets `$BROKEN`, so that its control does not have that variable.
fn broken(case: Case) -> Case {
    case.inject(Fault::on_all_ranks().env("BROKEN", "1"))
}

fn run(case: Case) -> CaseResult {
    Sandbox::new().runner().run(&case, MPICH).unwrap()
}

#[rstest]
#[case::same(SHORT_SEND, "--same-output", CORRUPTION, r#"rank 0 printed "sum 90" in place of "sum 100""#)]
#[case::same_but_for_times(LATE_SEND, "--same-output", CLEAN, "output agrees with the control's")]
#[case::same_without_a_fault("", "--same-output", CLEAN, "output agrees with the control's")]
#[case::expected(
    SHORT_SEND,
    "--expect-output '^sum 100$'",
    CORRUPTION,
    "no rank printed the expected /^sum 100$/"
)]
#[case::rejected(SHORT_SEND, "--reject-output x{9} --reject-output 'm 9'", CORRUPTION, r#"printed "sum 90""#)]
#[case::right(
    "",
    "--expect-output 'sum 100' --reject-output NaN",
    CLEAN,
    "has /sum 100/ and is free of /NaN/"
)]
#[case::wrong_control(
    SHORT_SEND,
    "--control --expect-output 'sum 90'",
    None,
    "the control is not clean: no rank"
)]
fn a_wrong_sum(
    #[case] fault: &str,
    #[case] options: &str,
    #[case] outcome: Option<Outcome>,
    #[case] why: &str,
) {
    let result = Sandbox::new().exec(MPICH, &format!("{fault} {options} -- @output/wrong_sum.c"));
    assert_outcome(&result, outcome, why);
    let record = Record::load(result.record.as_ref().unwrap()).unwrap();
    assert_eq!(judge(&record, record.load_control().unwrap().as_ref()).reason, result.reason);
}

#[test]
fn unchecked_output_is_shown_and_held_against_the_controls() {
    let result = Sandbox::new().exec(MPICH, &format!("--control {SHORT_SEND} -- @output/wrong_sum.c"));
    assert_outcome(&result, CLEAN, "output not checked, and it differs from the control's");
    assert_eq!(result.verdict, Verdict::Pass);
    let text = result.to_string();
    assert!(text.contains("rank 0 | sum 90") && text.contains(r#"in place of "sum 100""#), "{text}");
}

#[rstest]
fn a_program_that_aborts_at_its_own_check_has_found_corruption(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let line = format!("{SHORT_SEND} --reject-output WRONG -- @output/wrong_sum.c verify");
    assert_outcome(&Sandbox::new().exec(toolchain, &line), CORRUPTION, r#"rank 0 printed "WRONG""#);
}

#[test]
fn output_that_is_missing_after_a_report_comes_with_that_report() {
    let line = "--fault rank=0,call=MPI_Recv,count=-10 --expect-output 'sum 100' -- @output/wrong_sum.c";
    assert_outcome(
        &Sandbox::new().exec(MPICH, line),
        CORRUPTION,
        "/sum 100/; the stack had reported an error",
    );
}

#[rstest]
#[case::gives_up(script("echo WRONG; exit 1").reject_output("WRONG"), CORRUPTION, "WRONG")]
#[case::dies(script("echo WRONG; kill -SEGV $$").reject_output("WRONG"), Some(Outcome::Crash), "SIGSEGV")]
#[case::cut(script("seq 2000000").reject_output("^1000000$"), None, "too long to keep")]
#[case::cut_but_found(script("seq 2000000").reject_output("^2000000$"), CORRUPTION, "2000000")]
#[case::cut_control(script("seq 2000000").same_output(), None, "cannot be compared")]
#[case::reordered(broken(script("echo a; echo b | sed \"${BROKEN:+s/b/c/}\"; echo c | sed \"${BROKEN:+s/c/b/}\"")).same_output(), CLEAN, "agrees")]
#[case::repeated(broken(script("echo a; echo ${BROKEN:+a}")).same_output(), CORRUPTION, r#"also printed "a""#)]
#[case::on_standard_error(broken(script("echo got $BROKEN >&2")).same_output(), CORRUPTION, "got 1")]
#[case::check_passes(script("echo 7").check(r#"grep 7 "$RANKLE_RECORD/rank-0/stdout.log""#), CLEAN, "passed the check")]
#[case::check_fails(script("true").check("echo off by 2; exit 3"), CORRUPTION, "status 3: off by 2")]
#[case::both_checks_count(script("true").check("exit 4").check("true"), CORRUPTION, "status 4")]
#[case::check_is_absent(script("true").check("./absent"), None, "the check could not run")]
#[case::check_prints_for_ever(script("true").check("yes").timeout(Duration::from_secs(5)), None, "did not end in 5s")]
#[case::check_lacks_a_secret(script("true").check("echo <hidden> x"), None, "the check was not run")]
fn a_script(#[case] case: Case, #[case] outcome: Option<Outcome>, #[case] why: &str) {
    assert_outcome(&run(case), outcome, why);
}

/// This is what `bisect` asks of the runs of two releases.
#[test]
fn only_a_steady_change_of_the_output_tells_two_series_of_runs_apart() {
    let runner = Sandbox::new().runner();
    let runs = |position: u32| {
        let case = script(&format!("echo position {position} at tick $(date +%N)"));
        [(); 2].map(|()| Record::load(runner.run(&case, MPICH).unwrap().record.unwrap()).unwrap())
    };
    let before = runs(6);
    assert_eq!(rankle::steady_differences(&before, &runs(6)), []);
    let changed = rankle::steady_differences(&before, &runs(20));
    assert!(changed[0].to_string().starts_with(r#"rank 0 printed "position 20 at"#), "{changed:?}");
}

#[test]
fn a_check_leaves_no_process_behind() {
    let result = run(script("true").check("sleep 600 & echo $!"));
    assert_outcome(&result, CLEAN, "passed the check");
    let pid = &result.output.unwrap().check_lines[0];
    assert!(!fs::exists(format!("/proc/{pid}")).unwrap());
}

#[test]
fn a_check_does_not_pass_on_a_file_that_only_the_control_writes() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("out.txt"), "right").unwrap();
    let line = r#"--control --fault env=BROKEN=1 --check 'grep right out.txt' -- sh -c '[ $BROKEN ] || echo right >out.txt'"#;
    assert_outcome(&sandbox.exec(MPICH, line), None, "which the control writes and this job did not");
}

#[test]
fn a_check_goes_with_its_files_into_a_saved_case_and_a_bundle() {
    let sandbox = Sandbox::new();
    fs::copy(fixture("output/wrong_sum.c"), sandbox.path("sum.c")).unwrap();
    fs::write(sandbox.path("right.txt"), "100\n").unwrap();
    fs::write(sandbox.path("verify.sh"), "echo \"as $USER: $(cat \"$1\")\"; cmp -s \"$1\" \"$2\"").unwrap();
    let options = "--control --check 'sh verify.sh sum.txt right.txt' --save cases/sum.toml";
    let result = sandbox.exec(MPICH, &format!("{SHORT_SEND} {options} -- sum.c sum.txt"));
    assert_outcome(&result, CORRUPTION, ": 90");

    fs::create_dir(sandbox.path("elsewhere")).unwrap();
    let mut replay = sandbox.command("replay --json ../cases/sum.toml");
    assert_outcome(&Ran::of(replay.current_dir(sandbox.path("elsewhere"))).result(), CORRUPTION, ": 90");

    let bundled = Ran::of(sandbox.command("bundle -o sum.tar.gz").arg(result.record.unwrap()));
    assert!(bundled.stdout().contains("the check failed with status 1"), "{}", bundled.stderr());
    ["right.txt", "verify.sh"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    let replayed = sandbox.rankle("replay --json sum.tar.gz");
    assert_outcome(&replayed.result(), CORRUPTION, "as user: 90");
    assert!(replayed.stderr().contains("\n  check     sh "), "{}", replayed.stderr());
}

#[test]
fn the_check_of_a_bundle_runs_confined() {
    let sandbox = Sandbox::new();
    let mark = sandbox.path("mark");
    let mut exec = sandbox.command(&format!("exec -n 1 --json --toolchain {MPICH} --launcher direct"));
    exec.args(["--check", "echo as $USER; echo ran >\"$MARK\"", "--", "true"]).env("MARK", &mark);
    let record = Ran::of(&mut exec).result().record.unwrap();
    fs::remove_file(&mark).unwrap();
    assert_eq!(Ran::of(sandbox.command("bundle -o b.tar.gz").arg(record)).status(), 0);

    let replay = |options: &str| {
        let mut replay = sandbox.command(&format!("replay --json b.tar.gz {options} --env"));
        Ran::of(replay.arg(format!("MARK={}", mark.display()))).result()
    };
    // It has a /tmp of its own, so it may well succeed.
    assert_eq!(replay("").output.unwrap().check_lines[0], "as user");
    assert!(!mark.exists());
    assert_outcome(&replay("--trust"), CLEAN, "passed the check");
    assert!(mark.exists());
}

#[test]
fn secrets_stay_out_of_quoted_output_and_of_the_check() {
    let sandbox = Sandbox::new();
    let options = "--out run --env API_TOKEN=canary-one --same-output --reject-output 'got c' \
                   --check 'echo $API_TOKEN --password=canary-two; exit 1'";
    let result = sandbox.exec(MPICH, &format!("{options} -- sh -c 'echo got $API_TOKEN'"));
    assert_eq!(result.output.unwrap().last_lines, ["ranks 0-1 | got <hidden>"]);
    assert_eq!(Ran::of(&mut sandbox.shell("grep -r canary- run")).stdout(), "");
}

#[rstest]
#[case("--expect-output '('", "is not a regular expression")]
#[case("--reject-output ''", "would match any line")]
#[case("--check ' '", "is not a shell command")]
fn a_senseless_option_is_refused(#[case] option: &str, #[case] words: &str) {
    assert_refused(&Sandbox::new().rankle(&format!("exec -n 1 {option} -- true")), words);
}

#[rstest]
#[case::unwatched(
    "-- @output/rounds.c",
    "no errors; leaks not watched (use --sample-on or --sample-every); output not checked"
)]
#[case::watched(
    "--sample-on MPI_Barrier --watch fds,threads,shm -- @output/rounds.c",
    "no errors; descriptors and threads stayed level over 40 rounds; nothing was left in /dev/shm; output not checked"
)]
#[case::no_stack("--launcher direct -- true", "no call of a communication stack was seen")]
fn clean_says_what_was_watched(#[case] line: &str, #[case] reason: &str) {
    assert_outcome(&Sandbox::new().exec(MPICH, line), CLEAN, reason);
}

#[rstest]
#[case::handled("", "", Verdict::Pass)]
#[case::given_up("", "give-up", Verdict::Fail)]
#[case::strict("--expect clean", "", Verdict::Fail)]
#[case::in_the_control_too("--control", "", Verdict::Pass)]
fn an_error_that_the_program_handles(
    #[case] options: &str,
    #[case] argument: &str,
    #[case] verdict: Verdict,
) {
    let sandbox = Sandbox::new();
    let line = format!("{options} --save saved.toml -- @output/optional_checkpoint.c {argument}");
    for result in [sandbox.exec(MPICH, &line), sandbox.rankle("replay --json saved.toml").result()] {
        assert_outcome(&result, Outcome::Reported, "MPI_File_open returned");
        assert_eq!(result.verdict, verdict, "\n{result}");
    }
}

#[test]
fn a_typed_rule_holds_only_of_the_finding_that_it_describes() {
    let result = run(script("kill -SEGV $$").ranks(2).decided_by([1]));
    let mut record = Record::load(result.record.unwrap()).unwrap();
    let mut holds = |rank, found: Found| {
        record.case.expect = Expect::from(Outcome::Crash).found_on(rank, found);
        judge(&record, None).verdict == Verdict::Pass
    };
    assert!(holds(1, Found::signal("SIGSEGV")));
    assert!(!holds(0, Found::signal("SIGSEGV")) && !holds(1, Found::signal("SIGBUS")));
    assert!(!holds(1, Found::signal("SIGSEGV").in_call(Call::MpiRecv)));
    assert!(!holds(1, Found::signal("SIGSEGV").quoting("double free")));
    assert!(!holds(1, FindingKind::GaveUp.into()) && !holds(1, FindingKind::Waiting.into()));
}

#[test]
fn a_typed_rule_says_where_a_rank_waits() {
    let line = "--patience 1s --fault rank=0,call=MPI_Recv,tag=+8 -- @output/wrong_sum.c";
    let mut record = Record::load(Sandbox::new().exec(MPICH, line).record.unwrap()).unwrap();
    let mut holds = |rank, found: Found| {
        record.case.expect = Expect::from(Outcome::Hang).found_on(rank, found);
        judge(&record, None).verdict == Verdict::Pass
    };
    let receiving = || Found::waiting_in(Call::MpiRecv);
    assert!(holds(0, receiving().with("tag", 8)));
    assert!(
        !holds(0, receiving().with("tag", 0)) && !holds(1, receiving()) && !holds(0, receiving().alone())
    );
}
