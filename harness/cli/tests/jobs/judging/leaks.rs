//! Leaks of mappings, late ones, the launcher's, and those of a program that makes no call.

use rankle::Outcome::{self, *};
use rstest::rstest;

use super::direct;
use crate::support::*;

#[rstest]
#[case("mappings", Some(Leak), "mapped memory of rank 0 grew by 1 MiB a round")]
#[case("late", Some(Leak), "heap of rank 0 grew by 1.0 MiB a round")]
#[case("worker", Some(Leak), "memory of the processes that rank 0 started grew")]
#[case("very_late", None, "grew in each of the last rounds")]
#[case("fills", Some(Clean), "within memory that it had allocated before")]
fn rounds_at_a_call(#[case] mode: &str, #[case] outcome: Option<Outcome>, #[case] reason: &str) {
    let result = Sandbox::new().exec(MPICH, &format!("--sample-on MPI_Barrier -- @judging/grows.c {mode}"));
    assert_outcome(&result, outcome, reason);
}

#[rstest]
#[case("heap", Leak, "heap of rank 0 grew")]
#[case("mappings", Leak, "mapped memory of rank 0 grew")]
#[case("descriptors", Leak, "fds of rank 0 grew")]
#[case("fills", Clean, "stayed level")]
fn rounds_by_the_clock(#[case] mode: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    let result = direct(&format!("--sample-every 50ms --cflags -DWITHOUT_MPI -- @judging/grows.c {mode}"));
    assert_outcome(&result, outcome, reason);
}

#[rstest]
#[case("leak", Leak)]
#[case("slow", Clean)]
fn an_interpreter_that_starts_is_no_leak(#[case] mode: &str, #[case] outcome: Outcome) {
    assert_outcome(
        &direct(&format!("--sample-every 20ms -- python3 @judging/sockets.py {mode}")),
        outcome,
        "",
    );
}

#[test]
fn a_job_that_ends_too_soon_proves_nothing() {
    assert_outcome(&direct("--sample-every 1m -- true"), None, "ended too soon");
}

/// Hydra's proxy keeps a descriptor for each process that it has spawned, also without rankle.
#[test]
fn the_launchers_descriptors() {
    let line = format!(
        "exec -n 1 --json --toolchain {MPICH} --sample-on MPI_Comm_disconnect --watch fds -- @judging/processes.c many_workers"
    );
    assert_outcome(&Sandbox::new().rankle(&line).result(), Leak, "fds of the launcher grew by 1 a round");
}
