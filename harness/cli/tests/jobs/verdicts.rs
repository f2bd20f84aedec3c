//! From outcomes to verdicts, on ranks that are shell scripts.

use rankle::prelude::*;
use rankle::workload::Program;
use rankle::{CaseResult, Record, judge};
use rstest::rstest;

use crate::support::*;

fn script(text: &str) -> Case {
    Case::new("test::script", Program::new("sh").args(["-c", text]))
}

fn run(sandbox: &Sandbox, case: Case) -> CaseResult {
    sandbox.runner().run(&case, MPICH).unwrap()
}

fn clean() -> Expect {
    Outcome::Clean.into()
}

#[rstest]
#[case(clean().log("^from 1$"), Verdict::Pass)]
#[case(clean().log("^from 2$"), Verdict::Fail)]
#[case(clean().log_on(1, "from 1"), Verdict::Pass)]
#[case(clean().log_on(0, "from 1"), Verdict::Fail)]
#[case(clean().no_log("from 2"), Verdict::Pass)]
#[case(clean().no_log("from 1"), Verdict::Fail)]
#[case(clean().no_log_on(0, "from 1"), Verdict::Pass)]
#[case(clean().no_log_on(1, "from 1"), Verdict::Fail)]
#[case(clean().exit_on(1, 0), Verdict::Pass)]
#[case(clean().exit_on(1, 1), Verdict::Fail)]
#[case(clean().error("MPI_ERR_TRUNCATE"), Verdict::Fail)]
#[case(clean().finding("."), Verdict::Fail)]
fn a_rule(#[case] expect: Expect, #[case] verdict: Verdict) {
    let result = run(&Sandbox::new(), script("echo from $RANKLE_RANK >&2").expect(expect));
    assert_eq!(result.verdict, verdict, "{result}");
}

#[rstest]
#[case::shows("exit 1", mpich("5"), Verdict::Known)]
#[case::has_gone("true", mpich("5"), Verdict::Fixed)]
#[case::in_another_version("exit 1", mpich("..5"), Verdict::Fail)]
#[case::not_in_another_version("true", mpich("..5"), Verdict::Pass)]
#[case::in_another_stack("exit 1", openmpi(".."), Verdict::Fail)]
#[case::another_defect("kill -SEGV $$", mpich("5"), Verdict::Fail)]
fn a_known_defect(#[case] text: &str, #[case] when: When, #[case] verdict: Verdict) {
    let defect = Expect::from(Outcome::Crash).finding("exited with 1");
    let result = run(&Sandbox::new(), script(text).known(when, defect, "a report"));
    assert_eq!(result.verdict, verdict, "{result}");
}

#[rstest]
#[case(3, Verdict::Known, 2)]
#[case(2, Verdict::Fixed, 1)]
fn a_defect_that_shows_in_the_third_run(
    #[case] attempts: u32,
    #[case] verdict: Verdict,
    #[case] earlier: usize,
) {
    let sandbox = Sandbox::new();
    let case = script(r#"echo >> "$RUNS"; [ $(wc -l < "$RUNS") -lt 3 ]"#)
        .ranks(1)
        .env("RUNS", sandbox.path("runs").display());
    let result = run(&sandbox, case.known_sometimes(any_stack(), Outcome::Crash, attempts, "a report"));
    assert_eq!((result.verdict, result.earlier_attempts.len()), (verdict, earlier), "{result}");
}

#[rstest]
#[case::only_with_the_fault(r#"[ -z "$FAULT" ]"#, Some(Outcome::Crash), "exited with 1")]
#[case::also_without_it("false", None, "the control is not clean")]
fn a_crash(#[case] text: &str, #[case] outcome: Option<Outcome>, #[case] reason: &str) {
    let case = script(text).inject(Fault::on_rank(1).env("FAULT", "1")).expect(Outcome::Crash);
    assert_outcome(&run(&Sandbox::new(), case), outcome, reason);
}

#[test]
fn cases_share_a_control_only_if_their_settings_agree() {
    let sandbox = Sandbox::new();
    let runner = sandbox.runner();
    let control = |case: Case, rank| {
        let result = runner.run(&case.inject(Fault::on_rank(rank).env("FAULT", "1")), MPICH).unwrap();
        result.control.record.unwrap()
    };
    assert_eq!(control(script("true"), 0), control(script("true"), 1));
    assert_ne!(control(script("true"), 0), control(script("true").env("SETTING", 1), 0));
}

#[test]
fn ranks_that_do_not_decide_a_case_are_stopped_and_not_judged() {
    let text = "case $RANKLE_RANK in 0) sleep 1;; 1) kill -SEGV $$;; 2) sleep 1000;; esac";
    assert_outcome(&run(&Sandbox::new(), script(text).ranks(3).decided_by([0])), Outcome::Clean, "");
}

#[test]
fn a_line_that_must_not_appear_cannot_be_ruled_out_in_a_log_that_was_cut() {
    let flood = script("yes | head -c 20000000; echo last").ranks(1);
    assert_outcome(&run(&Sandbox::new(), flood.clone().expect(clean().no_log("secret"))), None, "too long");
    assert_outcome(&run(&Sandbox::new(), flood.expect(clean().log("^last$"))), Outcome::Clean, "");
}

#[test]
fn what_cannot_be_measured_proves_nothing() {
    assert_outcome(
        &run(&Sandbox::new(), script("true").watch([Resource::Heap])),
        None,
        "a leak check needs 6",
    );
}

#[test]
fn a_stored_run_is_judged_the_same_after_it_has_moved() {
    let sandbox = Sandbox::new();
    let first = run(&sandbox, script(r#"[ -z "$FAULT" ]"#).inject(Fault::on_rank(1).env("FAULT", "1")));
    std::fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    let record = Record::load(sandbox.path("moved/test.script").join(MPICH)).unwrap();
    let again = judge(&record, record.load_control().unwrap().as_ref());
    assert_eq!((again.verdict, again.reason, again.findings), (Verdict::Fail, first.reason, first.findings));
}

#[test]
fn what_ranks_print_stays_text_in_a_report() {
    let result = run(&Sandbox::new(), script(r"printf '\033[2Jwiped\000\377\n'; false"));
    assert!(result.to_string().contains(r"\u{1b}[2Jwiped\u{0}"), "{result}");
}

#[test]
fn a_record_holds_the_stacks_variables_and_no_others() {
    let sandbox = Sandbox::new();
    // The plan is in the record only while the job runs.
    let copies_plan = r#"sh -c 'cp "$RANKLE_JOB/plan.json" .'"#;
    let mut command = sandbox.command(&format!("exec -n 1 --json --toolchain {MPICH} -- {copies_plan}"));
    let result = Ran(command.env("UCX_TLS", "sm").env("API_TOKEN", "hunter2").output().unwrap()).result();
    let folder = result.record.unwrap();
    assert_eq!(Record::load(&folder).unwrap().env["UCX_TLS"], "sm");
    for file in [folder.join("record.json"), sandbox.path("plan.json")] {
        assert!(!std::fs::read_to_string(file).unwrap().contains("hunter2"));
    }
}

#[rstest]
fn ranks_that_are_each_a_job_of_their_own_prove_nothing(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = Sandbox::new().exec(toolchain, "--launcher direct -- @allreduce.c");
    assert_outcome(&result, None, "its MPI_COMM_WORLD has one rank");
}
