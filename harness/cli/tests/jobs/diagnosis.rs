//! What is said of ranks that are stuck, or that disagree.

use rankle::{CaseResult, Outcome};
use rstest::rstest;

use crate::support::*;

fn run(toolchain: &str, ranks: u32, mode: &str) -> CaseResult {
    let line = format!("exec -n {ranks} --json --toolchain {toolchain} --patience 1s -- @disagree.c {mode}");
    Sandbox::new().rankle(&line).result()
}

#[rstest]
fn a_deadlock_among_eight_names_the_odd_rank(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = run(toolchain, 8, "odd");
    assert_outcome(
        &result,
        Outcome::Hang,
        "rank 5 is in MPI_Recv; the others wait in their first MPI_Allreduce",
    );
    let groups = rankle::group_ranks(&result);
    assert_eq!(Vec::from_iter(groups.iter().map(ToString::to_string)), ["ranks 0-4, 6-7", "rank 5"]);
    assert!(groups[1].text.ends_with("in MPI_Recv(count=4, peer=0, tag=7), with 1 collective finished"));

    let frames = &result.findings[0].frames;
    assert!(frames.iter().any(|frame| frame.is_in("wait_for_a_message")), "\n{result}");
    assert!(frames.iter().all(|frame| !frame.library.contains("rankle")), "{frames:?}");
}

#[rstest]
#[case(MPICH, 4, "circle", "all 4 ranks wait in MPI_Recv, ranks 1-2 for each other")]
#[case(
    OPENMPI,
    2,
    "count",
    "the count of MPI_Bcast (collective 1001 of MPI_COMM_WORLD) is 90 on rank 0 and 100 on rank 1"
)]
#[case(
    MPICH,
    4,
    "operation",
    "the operation of MPI_Allreduce (collective 1 of a communicator) is MPI_SUM on rank 2 and MPI_MAX on rank 3"
)]
#[case(
    OPENMPI,
    4,
    "operation",
    "the operation of MPI_Allreduce (collective 1 of a communicator) is MPI_SUM on rank 2 and MPI_MAX on rank 3"
)]
#[case(
    MPICH,
    2,
    "datatype",
    "the datatype is MPI_INT in rank 0's MPI_Send and MPI_FLOAT in rank 1's MPI_Recv"
)]
#[case(
    OPENMPI,
    4,
    "communicator",
    "rank 2 is in its first MPI_Barrier on a derived communicator; the others wait in their first MPI_Barrier"
)]
#[case(MPICH, 3, "request", "rank 2 is in MPI_Wait; the others wait in MPI_Wait for MPI_Ibarrier")]
#[case(
    OPENMPI,
    2,
    "gather",
    "each block of MPI_Gather (collective 1 of MPI_COMM_WORLD) has a count of 10, but rank 0 says 12 for its array of them"
)]
fn what_differs_is_named(
    #[case] toolchain: &str,
    #[case] ranks: u32,
    #[case] mode: &str,
    #[case] said: &str,
) {
    let result = run(toolchain, ranks, mode);
    assert_eq!(result.diagnosis.as_deref(), Some(said), "\n{result}");
    assert!(result.to_string().contains(said));
}

#[rstest]
fn a_wait_shows_the_message_that_it_is_for(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = run(toolchain, 2, "tag");
    assert_eq!(result.ranks[1].state.as_deref(), Some("in MPI_Wait for MPI_Irecv(count=4, peer=0, tag=7)"));
    let said = "rank 1 is in MPI_Wait; rank 0 waits in MPI_Finalize; rank 1's MPI_Irecv waits for tag 7, and rank 0's MPI_Send has sent tag 8";
    assert_eq!(result.diagnosis.as_deref(), Some(said));
}

#[test]
fn of_many_messages_the_missing_one_comes_first() {
    let state = run(MPICH, 2, "waitall").ranks.remove(1).state.unwrap();
    assert!(state.starts_with("in MPI_Waitall for MPI_Irecv(count=1, peer=0, tag=5), "), "{state}");
}

#[rstest]
fn what_the_standard_allows_is_no_mismatch(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = run(toolchain, 4, "legal");
    assert_outcome(&result, Outcome::Clean, "no errors; leaks not watched");
    assert_eq!(result.diagnosis, None);
}
