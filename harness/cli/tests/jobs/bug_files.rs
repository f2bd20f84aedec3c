//! Bug files: those of the catalogue, which are compiled in, and the user's own.

use std::fs;

use rankle::{Outcome, Verdict};
use serde_json::Value;

use crate::support::*;

const SESSIONS_REPORT: &str = "https://github.com/pmodels/mpich/issues/6101";

/// Its "defect" is its own doing, so that one release is enough.
const USERS_BUG: &str = r#"//@ report = "TICKET-7"
//@ defect = "It aborts unless it is told to be careful"
//@ broken = "mpich-5.0.2"
//@ outcome = "crash"
//@ found = { kind = "signal", signal = "SIGABRT" }
//@ ranks = 1
//@ control.args = ["careful"]
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc == 1) abort();
    return MPI_Finalize();
}
"#;

#[test]
#[cfg(target_arch = "x86_64")]
fn a_bug_runs_on_its_broken_and_its_fixed_release_and_replays_from_a_bundle() {
    let sandbox = Sandbox::new();
    let mut results = sandbox.rankle("run --bugs --exact mpi::session_twice --json --out out").results();
    results.sort_by(|one, other| one.toolchain.cmp(&other.toolchain));
    let seen = Vec::from_iter(results.iter().map(|it| (&*it.toolchain, it.verdict, it.source.as_deref())));
    let source = Some(SESSIONS_REPORT);
    assert_eq!(seen, [("mpich-4.0.2", Verdict::Known, source), ("mpich-4.2.1", Verdict::Pass, source)]);

    let record = results[0].record.as_ref().unwrap();
    assert_eq!(Ran::of(sandbox.command("bundle -o bug.tar.gz").arg(record)).status(), 0);
    let replayed = sandbox.rankle("replay --json bug.tar.gz").result();
    assert_outcome(&replayed, Outcome::Crash, "SIGSEGV in MPI_Session_init");
    assert_eq!(replayed.verdict, Verdict::Known);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_case_file_with_a_former_workload_runs_the_bug_files_program() {
    let sandbox = Sandbox::new();
    let run = |sessions: u32| {
        let workload = format!("workload = {{ kind = 'sessions', sessions = {sessions} }}");
        fs::write(sandbox.path("old.toml"), format!("format = 1\nname = 'old'\nranks = 1\n{workload}"))
            .unwrap();
        sandbox.rankle("replay old.toml --json --toolchain mpich-4.0.2").result().outcome
    };
    assert_eq!([1, 2].map(run), [Some(Outcome::Clean), Some(Outcome::Crash)]);
}

#[test]
fn a_users_bug_file_is_a_case_and_its_control_travels_in_a_bundle() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("mine")).unwrap();
    fs::write(sandbox.path("mine/careless.c"), USERS_BUG).unwrap();
    let result = sandbox.rankle("run --cases mine bugs::careless --json --out out").result();
    assert_eq!((result.verdict, result.control.outcome), (Verdict::Known, Some(Outcome::Clean)), "{result}");

    assert_eq!(sandbox.rankle("bundle out -o bug.tar.gz").status(), 0);
    fs::remove_dir_all(sandbox.path("mine")).unwrap();
    assert_eq!(sandbox.rankle("replay --json bug.tar.gz").result().verdict, Verdict::Known);
}

#[test]
fn a_mistake_in_a_header_names_the_file_and_the_line() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("careless.c"), USERS_BUG.replace("ranks", "rank")).unwrap();
    assert_refused(&sandbox.rankle("list --cases careless.c"), "careless.c\": line 6: unknown key \"rank\"");
}

#[test]
fn with_no_compiler_a_bug_file_is_skipped_unless_one_is_required() {
    let sandbox = Sandbox::new();
    let run = |options: &str| {
        let mut command =
            sandbox.command(&format!("run --bugs --exact openshmem::single_pe --json {options}"));
        Ran::of(command.env("PATH", sandbox.path("nothing"))).results().remove(0)
    };
    let skipped = run("--require openshmem,toolchain");
    assert_eq!(
        (skipped.verdict, &*skipped.reason),
        (Verdict::Skip, "it needs a compiler, and cc was not found")
    );
    assert_eq!(run("--require compiler").verdict, Verdict::Fail);
}

#[test]
fn each_job_of_a_case_with_files_has_a_folder_of_its_own() {
    let sandbox = Sandbox::new();
    let case = "format = 1\nname = 'mine::files'\nranks = 1\nfiles.'make.sh' = 'mkdir made'\n\
                workload = { kind = 'program', path = 'sh', args = ['make.sh'] }";
    fs::write(sandbox.path("files.toml"), case).unwrap();
    let line =
        format!("run mine::files --cases files.toml --repeat 2 --launcher direct --toolchain {MPICH} --json");
    let results = sandbox.rankle(&line).results();
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.verdict)), [Verdict::Pass; 2]);
    assert!(results.iter().all(|it| it.record.as_ref().unwrap().join("work/made").is_dir()));
    assert!(!sandbox.path("made").exists());
}

#[test]
fn a_carried_program_that_does_not_compile_costs_only_its_own_result() {
    let sandbox = Sandbox::new();
    let case = "format = 1\nname = 'mine::new_call'\nfiles.'new.c' = 'MPI_Future handle;'\n\
                workload = { kind = 'program', path = 'new.c' }";
    fs::write(sandbox.path("new.toml"), case).unwrap();
    let result = sandbox.rankle(&format!("replay new.toml --toolchain {MPICH} --json")).result();
    assert_outcome(&result, None, "MPI_Future");
}

#[test]
fn the_list_of_bugs_has_each_report_on_the_releases_that_it_names() {
    let listed = Sandbox::new().rankle("list --bugs --json").stdout();
    let lines = Vec::from_iter(listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().all(|line| line["source"].as_str().is_some_and(|it| it.starts_with("https://"))));
    let of_ucx = lines.iter().filter(|line| line["case"] == "ucx::same_process_fragments");
    assert_eq!(Vec::from_iter(of_ucx.map(|line| &line["toolchain"])), ["ucx-1.21.0", "ucx-1.22.0"]);
    assert_refused(&Sandbox::new().rankle("list --bugs mpi::short_receive"), "leave out --bugs");
}
