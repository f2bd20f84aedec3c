//! A hang is seen wherever ranks wait, and slow work is none.

use rankle::Outcome::*;
use rstest::rstest;

use super::direct;
use crate::support::*;

#[rstest]
#[case("joins", "rank 1 waits in MPI_Recv")]
#[case("locks", "rank 1 waits in the system call futex")]
#[case("rare_collective", "rank 1 waits in MPI_Comm_dup_with_info")]
#[case("polls_and_asks", "rank 1 waits in MPI_")]
fn a_rank_that(#[values(MPICH, OPENMPI)] toolchain: &str, #[case] mode: &str, #[case] reason: &str) {
    assert_outcome(
        &Sandbox::new().exec(toolchain, &format!("--patience 1s -- @judging/waits.c {mode}")),
        Hang,
        reason,
    );
}

#[rstest]
fn a_poll_in_fortran(#[values(MPICH, "openmpi-4.1.6")] toolchain: &str) {
    let result = Sandbox::new().exec(toolchain, "--patience 1s -- @judging/polls.f90");
    assert_outcome(&result, Hang, "rank 0 waits in MPI_Request_get_status");
}

#[test]
fn naps_between_polls_are_a_hang_once_time_is_up() {
    let result = Sandbox::new().exec(MPICH, "--patience 1s --timeout 15s -- @judging/waits.c polls_and_naps");
    assert_outcome(&result, Hang, "rank 1 waits in MPI_Iprobe");
}

#[rstest]
fn slow_work(
    #[values(
        "naps_between_polls",
        "computes_between_polls",
        "helper_computes",
        "slow_reduction",
        "one_long_call"
    )]
    mode: &str,
) {
    assert_outcome(
        &Sandbox::new().exec(OPENMPI, &format!("--patience 1s -- @judging/waits.c {mode}")),
        Clean,
        "",
    );
}

#[rstest]
fn the_time_of_a_slow_start_is_not_charged_to_later_calls(#[values(MPICH, OPENMPI)] toolchain: &str) {
    assert_outcome(
        &Sandbox::new().exec(toolchain, "--patience 1s -- @judging/waits.c slow_start"),
        Clean,
        "",
    );
}

#[rstest]
#[case("waits", "rank 1 waits in shmem_int_wait")]
#[case("tests", "rank 1 waits in shmem_int_test")]
fn a_pe_that(#[case] mode: &str, #[case] reason: &str) {
    assert_outcome(
        &Sandbox::new().exec(OPENMPI, &format!("--patience 1s -- @judging/symmetric.c {mode}")),
        Hang,
        reason,
    );
}

#[rstest]
#[case("hang", Hang, "rank 0 waits in the system call recv; rank 1 waits in the system call recv")]
#[case("slow", Clean, "no call of a communication stack was seen")]
fn plain_sockets(#[case] mode: &str, #[case] outcome: rankle::Outcome, #[case] reason: &str) {
    assert_outcome(&direct(&format!("--patience 1s -- python3 @judging/sockets.py {mode}")), outcome, reason);
}

#[rstest]
#[case("messages", "ranks 1, 3 wait for each other")]
#[case("collectives", "ranks 1, 3 wait for each other")]
#[case("sides", "ranks 2-3 wait for each other")]
fn ranks_that_wait_for_each_other_are_named(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] mode: &str,
    #[case] said: &str,
) {
    let line = format!("exec -n 4 --json --toolchain {toolchain} --patience 1s -- @judging/circles.c {mode}");
    assert_outcome(&Sandbox::new().rankle(&line).result(), Hang, said);
}
