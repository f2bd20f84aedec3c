//! For each checker, a job that it must flag and a near miss that it must not.

use rankle::{Outcome, Rank, Resource};
use rstest::rstest;

use crate::support::*;

#[rstest]
fn growth_that_goes_on_is_a_leak_and_a_cache_is_none(
    #[values(Resource::Heap, Resource::Rss, Resource::Fds, Resource::Maps, Resource::Threads)]
    resource: Resource,
) {
    let holds = |rounds| {
        Sandbox::new().exec(MPICH, &format!("--sample-on MPI_Barrier -- @holds.c {resource} {rounds}"))
    };
    let leak = holds(120);
    assert_outcome(&leak, Outcome::Leak, "of rank 1 grew");
    assert!(leak.leaks.iter().all(|leak| leak.rank == Some(Rank(1))), "{leak}");
    let per_round = leak.leaks.iter().find(|leak| leak.resource == resource).unwrap().per_round;
    match resource {
        Resource::Heap => assert!((64..80).contains(&per_round), "{leak}"),
        Resource::Rss => assert!((60_000..72_000).contains(&per_round), "{leak}"),
        _ => assert_eq!(per_round, 1),
    }
    assert_outcome(&holds(80), Outcome::Clean, "");
}

#[rstest]
#[case::left("echo x > /dev/shm/left", Outcome::Leak, "2 B stayed in /dev/shm: /dev/shm/left")]
#[case::removed("echo x > /dev/shm/$RANKLE_RANK; rm /dev/shm/$RANKLE_RANK", Outcome::Clean, "")]
fn a_file_in_shared_memory(#[case] script: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    assert_outcome(
        &Sandbox::new().exec(MPICH, &format!("--launcher direct --watch shm -- sh -c '{script}'")),
        outcome,
        reason,
    );
}

#[rstest]
#[case::deadlock("deadlock", Some(Outcome::Hang), "rank 1 waits in MPI_Recv(count=1, peer=0, tag=5)")]
#[case::polling_in_vain("poll", Some(Outcome::Hang), "rank 1 waits in MPI_Iprobe")]
#[case::slow_rank("work", Some(Outcome::Clean), "")]
#[case::slow_rank_that_polled("poll_then_work", Some(Outcome::Clean), "")]
#[case::segfault("segfault", Some(Outcome::Crash), "rank 1 died of SIGSEGV after MPI_Init")]
#[case::silent_abort("abort", Some(Outcome::Crash), "rank 1 died of SIGABRT")]
#[case::unexplained_exit("exit", Some(Outcome::Crash), "rank 1 exited with 3")]
#[case::killed_from_outside("killed", None, "nothing in the job shows why")]
#[case::returned_error("too_long", Some(Outcome::Reported), "MPI_Recv returned MPI_ERR_TRUNCATE on rank 0")]
#[case::fatal_error("fatal", Some(Outcome::Reported), "")]
#[case::the_programs_own_abort(
    "give_up",
    Some(Outcome::Crash),
    "rank 1 called MPI_Abort, though no call had failed"
)]
#[case::no_finalize("leave", Some(Outcome::Reported), "rank 1 left without finalizing")]
#[case::alarming_words("chatter", Some(Outcome::Clean), "")]
fn what_a_rank_does(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] how: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
) {
    assert_outcome(
        &Sandbox::new().exec(toolchain, &format!("--patience 1s -- @behaves.c {how}")),
        outcome,
        reason,
    );
}

#[test]
fn a_hang_says_where_each_rank_is() {
    let result = Sandbox::new().exec(MPICH, "--patience 1s --expect hang -- @behaves.c deadlock");
    let blocked: Vec<_> =
        result.ranks.iter().map(|rank| (rank.blocked_in.as_deref(), rank.exit, rank.signal)).collect();
    assert_eq!(blocked, [(Some("MPI_Recv"), None, None); 2]);
}

#[test]
fn running_out_of_time_at_work_is_no_hang() {
    let result = Sandbox::new().exec(MPICH, "--patience 1s --timeout 4s -- @behaves.c work_forever");
    assert_outcome(&result, None, "time ran out after 4s");
}

#[rstest]
#[case::last_element("SPOIL=-1", Some("1 of 100 elements are wrong; [99]"))]
#[case::past_the_end("SPOIL=0", Some("4 bytes past the message buffer were written"))]
#[case::before_the_start("SPOIL=-101", Some("4 bytes before the message buffer were written"))]
#[case::untouched("UNSPOILED=1", None)]
fn a_spoiled_receive(#[case] setting: &str, #[case] finding: Option<&str>) {
    let sandbox = Sandbox::new();
    let layer = sandbox.library("bad_receive.c");
    let options =
        format!("--toolchain {MPICH} --json --env {setting} --env 'LD_PRELOAD={}'", layer.display());
    let result = sandbox.rankle(&format!("run mpi::late_receiver {options}")).result();
    match finding {
        Some(finding) => {
            assert!(
                result
                    .findings
                    .iter()
                    .any(|it| it.outcome == Outcome::Corruption && it.text.contains(finding)),
                "{result}"
            );
            // The layer spoils the control too, so the fault cannot be blamed.
            assert_outcome(&result, None, "the control is not clean");
        }
        None => assert_outcome(&result, Outcome::Clean, ""),
    }
}

#[rstest]
#[case::one_rank("rank=1,", Outcome::Unnoticed)]
#[case::all_alike("", Outcome::Clean)]
fn another_datatype_is_invalid_only_where_ranks_disagree(#[case] rank: &str, #[case] outcome: Outcome) {
    let result = Sandbox::new()
        .exec(MPICH, &format!("--fault {rank}call=MPI_Allreduce,datatype=MPI_UNSIGNED -- @allreduce.c"));
    assert_outcome(&result, outcome, "");
}

#[test]
fn a_library_from_outside_the_toolchain_is_named() {
    let sandbox = Sandbox::new();
    assert!(sandbox.exec(MPICH, "-- @allreduce.c").warnings.is_empty());
    let folder = tempfile::tempdir().unwrap();
    let foreign = folder.path().join("libucc.so.1");
    std::fs::copy(sandbox.library("bad_receive.c"), &foreign).unwrap();
    let result = sandbox.exec(MPICH, &format!("--env LD_PRELOAD={} -- @allreduce.c", foreign.display()));
    assert_eq!(
        result.warnings,
        [format!("the job loaded {}, which is no part of {MPICH}", foreign.display())]
    );
}

#[rstest]
#[case::passes_the_status_on("\"$0\" segfault; exit $?", Outcome::Crash, "died of SIGSEGV")]
#[case::loses_the_status("\"$0\" segfault | cat", Outcome::Crash, "returned 0, but its program had died")]
#[case::around_a_correct_program("\"$0\" chatter | cat", Outcome::Clean, "")]
fn a_shell_that(#[case] script: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    let sandbox = Sandbox::new();
    let program = sandbox.compiled(OPENMPI, "-- @behaves.c chatter");
    assert_outcome(
        &sandbox.exec(OPENMPI, &format!("-- sh -c '{script}' '{}'", program.display())),
        outcome,
        reason,
    );
}

#[test]
fn a_program_that_brings_another_mpi_says_nothing_about_the_toolchain() {
    let sandbox = Sandbox::new();
    let program = sandbox.compiled(OPENMPI, "-- @allreduce.c");
    let result = sandbox.exec(MPICH, &format!("-- '{}'", program.display()));
    assert_eq!(result.outcome, None, "{result}");
    assert!(result.warnings.iter().any(|warning| warning.contains("libmpi.so.40")), "{result}");
}

#[rstest]
#[case(MPICH, &["BAD TERMINATION", "EXIT CODE", "CLEANUP MESSAGES", "FAQ"], "rank 1 | last words")]
#[case(OPENMPI, &["End of error message", "[0x"], "Signal: Segmentation fault")]
fn the_log_of_a_crash_is_quoted_without_its_boilerplate(
    #[case] toolchain: &str,
    #[case] boilerplate: &[&str],
    #[case] useful: &str,
) {
    let sandbox = Sandbox::new();
    let program = sandbox.compiled(toolchain, "-- @behaves.c segfault");
    let script = r#"[ $RANKLE_RANK = 0 ] || echo last words >&2; exec "$0" segfault"#;
    let result = sandbox.exec(toolchain, &format!("-- sh -c '{script}' {program:?}"));
    let shown = rankle::Record::load(result.record.unwrap()).unwrap().last_lines().join("\n");
    assert!(shown.contains(useful) && !boilerplate.iter().any(|it| shown.contains(it)), "{shown}");
}
