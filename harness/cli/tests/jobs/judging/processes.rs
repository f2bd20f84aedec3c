//! Every process of a rank is judged, and the launcher's clean-up is not.

use rankle::Outcome::{self, *};
use rstest::rstest;

use super::built;
use crate::support::*;

#[rstest]
#[case("crashing_child", Some(Crash), "a process that rank 1 had started died of SIGSEGV")]
#[case("failing_tool", Some(Clean), "")]
#[case("hidden_crash", Some(Crash), "its program had died of SIGSEGV")]
#[case("fork_then_deadlock", Some(Hang), "rank 1 waits in MPI_Recv")]
#[case("crashing_worker", Some(Crash), "rank 2 (spawned by rank 0) died of SIGSEGV")]
#[case("slow_worker", Some(Clean), "")]
#[case("stuck_worker", Some(Hang), "rank 2 is in MPI_Recv")]
#[case("killed", None, "rank 1 was ended by SIGKILL")]
#[case("exec", Some(Clean), "")]
fn a_job_with(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] mode: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
) {
    let result = Sandbox::new().exec(toolchain, &format!("--patience 2s -- @judging/processes.c {mode}"));
    assert_outcome(&result, outcome, reason);
}

#[rstest]
#[case("late_crash", "rank 1 returned 0, but its program had died of SIGSEGV after MPI_Finalize")]
#[case("late_failure", "rank 1 exited with 3")]
fn a_wrapper_hides_no(#[values(MPICH, OPENMPI)] toolchain: &str, #[case] mode: &str, #[case] reason: &str) {
    let sandbox = Sandbox::new();
    let program = built(&sandbox, toolchain, "-- @judging/processes.c plain");
    let result =
        sandbox.exec(toolchain, &format!(r#"-- sh -c '"$@" 2>&1 | tee /dev/null' sh {program} {mode}"#));
    assert_outcome(&result, Crash, reason);
}

#[test]
fn the_clean_up_after_an_abort_is_no_crash() {
    let result = Sandbox::new().exec("mpich-4.2.1", "-- @judging/processes.c invalid_call");
    assert_outcome(&result, Reported, "Invalid count");
}
