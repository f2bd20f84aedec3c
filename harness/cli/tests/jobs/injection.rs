//! Faults reach an unmodified program, and do what their receipts say.

use rankle::{Outcome, Record, Verdict};
use rstest::rstest;

use crate::support::*;

#[rstest]
#[case::lower_count(
    "rank=1,call=MPI_Allreduce,count=-10",
    Outcome::Reported,
    "MPI_Allreduce #1: count 100 became 90"
)]
#[case::skip("call=MPI_Allreduce,nth=2,skip", Outcome::Clean, "MPI_Allreduce #2: skipped")]
#[case::delay(
    "rank=0,call=MPI_Allreduce,nth=3,delay=1500ms",
    Outcome::Clean,
    "MPI_Allreduce #3: delayed by 1.5s"
)]
#[case::kill(
    "rank=1,call=MPI_Allreduce,nth=2,signal=KILL",
    Outcome::Reported,
    "MPI_Allreduce #2: SIGKILL on entry"
)]
#[case::segv(
    "rank=1,call=MPI_Allreduce,signal=SEGV",
    Outcome::Reported,
    "MPI_Allreduce #1: SIGSEGV on entry"
)]
#[case::stop("rank=1,call=MPI_Allreduce,signal=STOP", Outcome::Hang, "MPI_Allreduce #1: SIGSTOP on entry")]
fn a_fault_at_a_call(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] fault: &str,
    #[case] outcome: Outcome,
    #[case] receipt: &str,
) {
    let result = Sandbox::new().exec(toolchain, &format!("--patience 1s --fault {fault} -- @allreduce.c"));
    assert_outcome(&result, outcome, "");
    assert_eq!(result.faults[0].receipt.as_deref(), Some(receipt));
}

#[rstest]
fn a_larger_count_goes_to_a_buffer_of_ours(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = Sandbox::new().exec(toolchain, "--fault call=MPI_Allreduce,count=+100000 -- @allreduce.c");
    assert_outcome(&result, Outcome::Clean, "");
    assert_eq!(output_of(&result, 1), "0:2:intact 0:2:intact 0:2:intact ");
}

#[test]
fn a_failure_that_we_made_up_is_no_finding() {
    let result =
        Sandbox::new().exec(MPICH, "--fault rank=1,call=MPI_Allreduce,nth=2,fail=15 -- @allreduce.c");
    assert_outcome(&result, Outcome::Clean, "");
    assert_eq!(output_of(&result, 1), "0:2:intact 15:2:intact ");
}

#[rstest]
#[case::by_name(MPICH, "MPI_Allreduce", "@allreduce.c")]
#[case::profiling_name(MPICH, "MPI_Allreduce", "@allreduce.c PMPI")]
#[case::by_name_on_open_mpi(OPENMPI, "MPI_Allreduce", "@allreduce.c")]
#[case::profiling_name_on_open_mpi(OPENMPI, "MPI_Allreduce", "@allreduce.c PMPI")]
#[case::looked_up_in_a_local_library(MPICH, "MPI_Barrier", "@by_name.c")]
fn each_call_is_counted_once(#[case] toolchain: &str, #[case] call: &str, #[case] program: &str) {
    let result = Sandbox::new().exec(toolchain, &format!("--fault call={call},nth=3,skip -- {program}"));
    assert_outcome(&result, Outcome::Clean, "");
    let record = Record::load(result.record.unwrap()).unwrap();
    assert!(record.ranks.iter().all(|rank| rank.position.calls[call] == 3));
}

#[rstest]
#[case("call=MPI_Bcast,skip", "never fired: MPI_Bcast was not called")]
#[case("call=MPI_Allreduce,nth=4,skip", "never fired: MPI_Allreduce was called only 3 times")]
#[case("call=MPI_Allreduce,count=100", "never fired: the count of MPI_Allreduce already has that value")]
fn a_fault_that_never_fires_proves_nothing(#[case] fault: &str, #[case] reason: &str) {
    let result = Sandbox::new().exec(MPICH, &format!("--fault {fault} -- @allreduce.c"));
    assert_outcome(&result, None, reason);
    assert_eq!((result.verdict, result.faults[0].fired), (Verdict::Inconclusive, false));
}

#[rstest]
#[case::listener("listen=8899", "(: </dev/tcp/127.0.0.1/8899) && echo open", "open\n", "open\n")]
#[case::shm("shm=64MiB", "df --output=size -BM /dev/shm | tail -1 | tr -d \" \"", "64M\n", "64M\n")]
#[case::descriptors("rank=1,fds=64", "[ $(ulimit -n) = 64 ] && echo few; :", "", "few\n")]
#[case::variable("rank=1,env=COLOUR=red", "echo $COLOUR", "\n", "red\n")]
#[case::interface("rank=0,interface=NAME", "echo $NAME", "missing0\n", "\n")]
#[case::address("address=URL=tcp://{}:1", "echo $URL", "tcp://192.0.2.1:1\n", "tcp://192.0.2.1:1\n")]
#[case::absent("rank=1,absent", "echo here", "here\n", "")]
fn a_fault_from_the_start(
    #[case] fault: &str,
    #[case] script: &str,
    #[case] first: &str,
    #[case] second: &str,
) {
    let result =
        Sandbox::new().exec(MPICH, &format!("--launcher direct --fault {fault} -- bash -c '{script}'"));
    assert_outcome(&result, Outcome::Clean, "");
    assert_eq!([output_of(&result, 0), output_of(&result, 1)], [first, second]);
}

#[rstest]
#[case::taken("--fault rank=1,port=8899", "taken\n")]
#[case::free("", "free\n")]
fn an_occupied_port_cannot_be_bound(#[case] fault: &str, #[case] seen: &str) {
    let result = Sandbox::new().exec(MPICH, &format!("{fault} -- @binds.c 8899"));
    assert_eq!(output_of(&result, 0), seen);
}

#[test]
fn stopping_every_rank_proves_nothing() {
    let result =
        Sandbox::new().exec(MPICH, "--patience 1s --fault call=MPI_Allreduce,signal=STOP -- @allreduce.c");
    assert_outcome(&result, None, "stopped every rank");
}

#[rstest]
fn data_arrives_from_our_buffer_when_a_request_is_only_inspected(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let result = Sandbox::new().exec(toolchain, "--fault rank=1,call=MPI_Irecv,count=+10 -- @inspects.c");
    assert_eq!(output_of(&result, 1), "42\n");
}
