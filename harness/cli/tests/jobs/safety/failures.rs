//! Failures that nothing may turn green.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rankle::{Outcome, Resource, Verdict};
use rstest::rstest;

use super::*;
use crate::lifetime::send;

/// It fails while there is a file `broken`, which rankle knows nothing of, or while its argument has that word.
const JUDGE: &str =
    "#!/bin/sh\n! test -e broken && ! grep -qs broken \"$1\" && test \"$UCX_MODE$1\" != broken\n";

#[rstest]
#[case::other_faults(
    "run --fault env=UCX_MODE=broken -- ./job.sh; run --fault env=UCX_MODE=fine -- ./job.sh"
)]
#[case::other_arguments("run -- ./job.sh broken; run -- ./job.sh fine")]
#[case::other_variables("UCX_MODE=broken run -- ./job.sh; unset UCX_MODE; run -- ./job.sh")]
#[case::another_input("echo broken >in; run -- ./job.sh in; echo fine >in; run -- ./job.sh in")]
#[case::any_variable("MODE=1 run -- sh -c 'exit $MODE'; export MODE=0; run -- sh -c 'exit $MODE'")]
#[case::an_input_that_no_argument_names(
    "echo 1 >in; run -- sh -c 'exit $(cat in)'; echo 0 >in; run -- sh -c 'exit $(cat in)'"
)]
#[case::a_program_behind_a_wrapper(
    "cp /bin/false app; run -- sh -c './app; exit'; cp /bin/true app; run -- sh -c './app; exit'"
)]
#[case::another_expectation("run -- ./job.sh broken; run --expect crash -- ./job.sh broken")]
#[case::other_secrets(
    "touch broken; run --env A_TOKEN=first1 -- ./job.sh; rm broken; run --env A_TOKEN=second2 -- ./job.sh"
)]
fn different_experiments_are_different_results(#[case] script: &str) {
    let sandbox = Sandbox::new();
    write(&sandbox.path("job.sh"), JUDGE, 0o755);
    let run = "run() { rankle exec -n 1 --toolchain $MPICH --launcher direct --out o \"$@\" >&2; }";
    let ran = Ran::of(&mut sandbox.shell(&format!("{run}\n{script}\nrankle report o --junit j.xml")));
    assert!(ran.status() == 1 && ran.stdout().contains("sh/#2"), "{}", ran.stdout());
    let junit = read(sandbox.path("j.xml"));
    assert_eq!((junit.matches("<testcase ").count(), junit.matches("<failure").count()), (2, 1), "{junit}");
}

#[test]
fn later_experiments_of_a_name_are_not_paired_by_their_number() {
    let script = r#"run() { out=$1; shift; rankle exec -n 1 --toolchain $MPICH --launcher direct --out $out -- sh -c "$*" >&2; }
        run old true; run old false; run new true; run new true other; rankle report new --baseline old"#;
    let ran = Ran::of(&mut Sandbox::new().shell(script));
    assert!(ran.status() == 1 && ran.stdout().contains("has no result now"), "{}", ran.stdout());
}

#[test]
fn a_leftover_of_an_earlier_run_hides_no_leak() {
    let script = r#"for run in 1 2; do rankle exec -n 1 --toolchain $MPICH --watch shm --out o -- sh -c ': >$0' /dev/shm/left; done"#;
    let ran = Ran::of(&mut Sandbox::new().shell_apart(script));
    assert_eq!(ran.stdout().matches("fail (leak)").count(), 2, "{}", ran.stdout());
}

#[test]
fn only_the_very_same_experiment_counts_as_run_again() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("job.sh"), JUDGE, 0o755);
    write(&sandbox.path("broken"), "", 0o644);
    assert_eq!(sandbox.rankle(&exec_line("-- ./job.sh")).status(), 1);
    fs::remove_file(sandbox.path("broken")).unwrap();
    assert_eq!(sandbox.rankle(&exec_line("-- ./job.sh")).status(), 0);
    let ran = sandbox.rankle("report o");
    assert!(ran.status() == 0 && ran.stdout().contains("had the verdict fail before it was run again"));
}

#[rstest]
#[case::it_does_not_compile("-- broken.c", "does not compile")]
#[case::it_has_no_program("-- ./absent", "there is no program")]
#[case::its_fault_is_mistyped("--fault rnak=1 -- true", "rnak")]
fn a_run_that_could_not_start_stays_visible(#[case] line: &str, #[case] reason: &str) {
    let sandbox = Sandbox::new();
    write(&sandbox.path("broken.c"), "junk", 0o644);
    assert_eq!(sandbox.rankle(&exec_line(line)).status(), 2);
    assert_eq!(sandbox.rankle("report o").status(), 1);
    write(&sandbox.path("broken.c"), "int main(void) { return 0; }", 0o644);
    assert_eq!(sandbox.rankle(&exec_line("-- broken.c")).status(), 0);
    let ran = sandbox.rankle("report o");
    assert!(ran.status() == 1 && ran.stdout().contains(reason), "{}", ran.stdout());
}

#[test]
fn so_does_a_case_of_the_library() {
    let sandbox = Sandbox::new();
    let (runner, case) =
        (sandbox.runner(), |name| rankle::Case::new("mine::case", rankle::workload::Program::new(name)));
    assert!(runner.run(&case("absent program"), MPICH).is_err());
    runner.run(&case("true"), MPICH).unwrap().assert_ok();
    assert!(sandbox.rankle("report out").stdout().starts_with("FAILED: a run did not finish"));
}

#[rstest]
fn a_run_that_stopped_stays_visible_until_the_same_has_finished(#[values("INT", "KILL")] signal: &str) {
    let sandbox = Sandbox::new();
    let line = format!("run --exact mpi::short_receive --toolchain {MPICH} --repeat 6 -j 1 --json --out o");
    let mut harness = sandbox.command(&line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(harness.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    send(signal, &harness);
    harness.wait().unwrap();
    for other in [line.replace("short_receive", "put_past_window").replace('6', "1"), line.replace('6', "1")]
    {
        assert_eq!(sandbox.rankle(&other).status(), 0);
        assert!(sandbox.rankle("report o").stdout().starts_with("FAILED: a run did not finish"));
    }
    assert_eq!(sandbox.rankle(&line).status(), 0);
    let ran = sandbox.rankle("report o");
    assert!(
        ran.status() == 0 && ran.stdout().contains("did not finish, and was run again"),
        "{}",
        ran.stdout()
    );
}

#[test]
fn a_case_file_with_rounds_watches_what_exec_does() {
    let sandbox = Sandbox::new();
    let case = format!(
        "format = 1\nname = 'mine::leak'\nsample_on = 'MPI_Barrier'\n[workload]\nkind = 'program'\npath = {:?}\nargs = ['heap', '120']\n",
        fixture("holds.c")
    );
    write(&sandbox.path("leak.toml"), &case, 0o644);
    let of_file = sandbox.rankle(&format!("replay --json --toolchain {MPICH} leak.toml")).result();
    assert_outcome(&of_file, Outcome::Leak, "heap of rank 1 grew");
    let of_exec = sandbox.exec(MPICH, "--sample-on MPI_Barrier -- @holds.c heap 120");
    let [of_file, of_exec] =
        [of_file, of_exec].map(|it| rankle::Record::load(it.record.unwrap()).unwrap().case.watch);
    assert!(of_file == of_exec && of_file.contains(&Resource::Shm));
}

#[rstest]
#[case("cuda", "host_memory.c pinned", Resource::Pinned)]
#[case("cuda", "host_memory.c registered", Resource::Pinned)]
#[case("cuda", "host_memory.c managed", Resource::Managed)]
#[case("rocm", "hip_host_memory.c pinned", Resource::Pinned)]
#[case("rocm", "hip_host_memory.c managed", Resource::Managed)]
fn pinned_and_managed_memory_are_measured(
    #[case] device: &str,
    #[case] program: &str,
    #[case] resource: Resource,
) {
    let exec = |end: &str| {
        let line =
            format!("--device {device} --evidence virtual --sample-on MPI_Barrier -- @{program} {end}");
        Sandbox::new().rankle(&exec_line(&line)).result()
    };
    let leak = exec("leak");
    assert_outcome(&leak, Outcome::Leak, &format!("{resource} memory of rank 0 grew by 64 MiB a round"));
    assert_eq!((leak.leaks[0].resource, leak.leaks[0].per_round), (resource, 64 << 20));
    assert_outcome(&exec("free"), Outcome::Clean, "");
    if device == "cuda" {
        let reset = exec("reset");
        assert!(
            reset.outcome.is_some() && reset.leaks.iter().all(|leak| leak.resource != resource),
            "{reset}"
        );
    }
}

#[rstest]
#[case("shm_open", Outcome::Leak)]
#[case("sem_open", Outcome::Leak)]
#[case("mkstemp", Outcome::Leak)]
#[case("fopen", Outcome::Leak)]
#[case("fopen remove", Outcome::Clean)]
fn without_namespaces_the_user_is_told_and_leftovers_are_found(#[case] way: &str, #[case] outcome: Outcome) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // Meanwhile, somebody else makes files there.
    let script = format!(
        "while sleep 0.05; do mktemp /dev/shm/otherXXXXXX; done >/dev/null &
        rankle {}; status=$?; kill $!; exit $status",
        exec_line(&format!("--sample-on MPI_Barrier -- \"$FIXTURES/shm_file.c\" {way}"))
    );
    let result = Ran::of(&mut sandbox.shell_without_namespaces(&script)).result();
    assert_outcome(&result, outcome, if outcome == Outcome::Leak { "left" } else { "" });
    assert!(
        !result.reason.contains("more") && result.warnings[0].contains("there is no sandbox"),
        "{result}"
    );
}

#[rstest]
#[case::no_rounds("--sample-on MPI_Barrier -- true")]
#[case::an_expected_crash("--sample-on MPI_Barrier --expect crash -- false")]
#[case::no_device_in_use("--device ascend --evidence virtual --sample-on MPI_Barrier -- @holds.c heap 80")]
fn what_cannot_be_measured_never_passes(#[case] line: &str) {
    assert_eq!(Sandbox::new().rankle(&exec_line(line)).result().verdict, Verdict::Inconclusive);
}

#[rstest]
fn a_replay_that_only_lacks_its_input_is_another_failure(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[values("", "to_stderr")] stream: &str,
) {
    let sandbox = Sandbox::new();
    write(&sandbox.path("in.txt"), "1", 0o644);
    fs::copy(fixture("needs_input.c"), sandbox.path("solver.c")).unwrap();
    assert_eq!(
        sandbox.rankle(&format!("exec -n 1 --toolchain {toolchain} --out o -- solver.c {stream}")).status(),
        1
    );
    let replay = |added: &str| {
        assert_eq!(sandbox.rankle(&format!("bundle o -o b.tgz {added}")).status(), 0);
        replayed(&sandbox.rankle("replay --json b.tgz"))["replay"].take()
    };
    let lacking = replay("");
    assert_eq!(lacking["same"], false);
    assert_eq!(
        lacking["differences"][0],
        r#"the program printed "the real bug", and now "there is no input""#
    );
    assert_eq!(replay("--add in.txt")["same"], true);
}

#[rstest]
#[case::in_the_replay("", "--env LINGER=1", true)]
#[case::in_the_record("--env LINGER=1", "--env LINGER=0", true)]
#[case::after_other_words("", "--env LINGER=1 --env WORDS=lost", false)]
fn the_launcher_may_cut_a_rank_short_after_its_error(
    #[case] recorded: &str,
    #[case] replay: &str,
    #[case] is_same: bool,
) {
    let sandbox = Sandbox::new();
    let job = format!("--fault rank=1,call=MPI_Recv,count=1 {recorded} -- @ended_after_error.c");
    let first = sandbox.exec(MPICH, &job);
    assert_outcome(&first, Outcome::Reported, "MPI_ERR_TRUNCATE");
    let mut again = sandbox.command(&format!("replay --json {replay}"));
    let again = replayed(&Ran::of(again.arg(first.record.unwrap())));
    assert!(again["outcome"] == "reported" && again["replay"]["same"] == is_same, "{again:#}");
}

#[rstest]
#[case::in_silence(":", ":", false)]
#[case::behind_stars("echo '*** diverged'", "echo '*** no input'", false)]
#[case::before_a_trailer("echo diverged; $END", "echo cannot open it; $END", false)]
#[case::in_a_code("echo error code 700", "echo error code 2", false)]
#[case::in_a_line("echo at src/main.c:912", "echo at src/main.c:17", false)]
#[case::only_in_folders_and_times(
    "echo in $PWD $HOME on Tue Dec 29",
    "echo in $PWD $HOME on Fri Jan 1",
    true
)]
fn failures_differ(#[case] recorded: &str, #[case] replay: &str, #[case] is_same: bool) {
    let sandbox = Sandbox::new();
    let script = format!(
        "END='printf a\\nb\\nc\\n'; if read line <in.txt; then {recorded}; else {replay}; fi 2>&-; exit 3"
    );
    write(&sandbox.path("job.sh"), &format!("exec 2>/dev/null; {script}"), 0o644);
    write(&sandbox.path("in.txt"), "1\n", 0o644);
    assert_outcome(&sandbox.rankle(&exec_line("-- sh job.sh")).result(), Outcome::Crash, "exited with 3");
    assert_eq!(sandbox.rankle("bundle o -o b.tgz").status(), 0);
    let again = replayed(&sandbox.rankle("replay --json b.tgz"));
    assert!(again["outcome"] == "crash" && again["replay"]["same"] == is_same, "{again:#}");
}

#[rstest]
#[case::another_signal("behaves.c", ["segfault", "abort"], "")]
#[case::another_wait("behaves.c", ["deadlock", "poll"], "--patience 1s")]
#[case::another_resource("holds.c", ["fds 120", "threads 120"], "--sample-on MPI_Barrier --watch fds,threads")]
fn so_is_one_with_the_same_outcome_and_another_cause(
    #[case] program: &str,
    #[case] modes: [&str; 2],
    #[case] options: &str,
) {
    let sandbox = Sandbox::new();
    let compiled = sandbox.exec(MPICH, &format!("{options} -- @{program} {}", modes[0]));
    fs::copy(compiled.record.unwrap().join("program"), sandbox.path("program")).unwrap();
    let script =
        format!("if test -e input; then exec \"$0\" {}; else exec \"$0\" {}; fi", modes[0], modes[1]);
    write(&sandbox.path("input"), "", 0o644);
    let recorded = sandbox.exec(MPICH, &format!("--out o {options} -- sh -c '{script}' ./program"));
    let again = replayed(&sandbox.rankle("replay --json o"));
    assert!(
        again["outcome"] == recorded.outcome.unwrap().name() && again["replay"]["same"] == false,
        "{again:#}"
    );
}
