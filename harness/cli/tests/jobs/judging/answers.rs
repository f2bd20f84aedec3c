//! A pass needs a fault that changed something, and a report that answers it.

use rankle::Outcome::*;
use rankle::{Outcome, Verdict};
use rstest::rstest;

use super::{built, direct};
use crate::support::*;

const OTHER_DATATYPE: &str = "rank=1,call=MPI_Allreduce,datatype=MPI_FLOAT";

#[rstest]
fn these_do_not_answer_a_fault(
    #[values("error_before", "line_before", "other_error_after", "own_line_after")] mode: &str,
) {
    let result =
        Sandbox::new().exec(MPICH, &format!("--fault {OTHER_DATATYPE} -- @judging/answers.c {mode}"));
    assert_outcome(&result, Unnoticed, "the stack said nothing");
}

#[rstest]
#[case("rank=1,call=MPI_Recv,count=+1", "always_fails", Crash, "rank 0 exited with 3")]
#[case("rank=1,call=MPI_Recv,delay=1ms", "always_aborts", Reported, "the fault does not explain this error")]
#[case("rank=1,call=MPI_Recv,tag=+1", "alarm", Hang, "until its own alarm ends it")]
#[case("rank=1,call=MPI_Recv,tag=+1", "watchdog", Crash, "rank 1 called MPI_Abort")]
fn a_failure_stays_one(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] fault: &str,
    #[case] mode: &str,
    #[case] outcome: Outcome,
    #[case] reason: &str,
) {
    let result = Sandbox::new().exec(toolchain, &format!("--fault {fault} -- @judging/answers.c {mode}"));
    assert_outcome(&result, outcome, reason);
    assert_eq!(result.verdict, Verdict::Fail);
}

#[rstest]
#[case("rank=1,call=MPI_Allreduce,count=-1", "alone", Some(Clean), "no errors")]
#[case("rank=1,call=MPI_Sendrecv,tag=+1", "edge", None, "MPI_PROC_NULL, so nothing would change")]
#[case("call=MPI_Allreduce,delay=1ms", "resize_file", None, "MPI_Allreduce was not called")]
#[case("call=MPI_File_set_size,delay=1ms", "resize_file", Some(Clean), "no errors")]
#[case("port=8899", "alone", None, "no rank bound port 8899")]
fn a_fault_that_may_change_nothing(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] fault: &str,
    #[case] mode: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
) {
    let result = Sandbox::new().exec(toolchain, &format!("--fault {fault} -- @judging/answers.c {mode}"));
    assert_outcome(&result, outcome, reason);
}

#[rstest]
#[case("ignores", Unnoticed, "nobody reported, retried or gave up on rank 0's MPI_Allreduce #2")]
#[case("retries", Clean, "when MPI_Allreduce failed, the program")]
#[case("reports", Clean, "the program said so")]
#[case("gives_up", Clean, "called MPI_Abort because of the fault")]
fn after_an_injected_failure_a_program(
    #[values("", "--control")] control: &str,
    #[case] mode: &str,
    #[case] outcome: Outcome,
    #[case] reason: &str,
) {
    let line =
        format!("{control} --fault call=MPI_Allreduce,nth=2,fail=15 -- @judging/wraps_allreduce.c {mode}");
    assert_outcome(&Sandbox::new().exec(MPICH, &line), outcome, reason);
}

#[rstest]
#[case::a_wrapper_whose_program_is_missing("-- sh -c './no_such_program | cat'")]
#[case::the_same_with_a_fault("--fault port=8899 -- sh -c './no_such_program | cat'")]
#[case::a_program_that_only_prints_its_usage("-- @judging/processes.c usage")]
fn a_job_that_never_reaches_its_stack_proves_nothing(#[case] line: &str) {
    assert_outcome(&Sandbox::new().exec(MPICH, line), None, "no MPI call was seen");
}

#[test]
fn another_mpi_that_fails_to_start_is_no_report() {
    let sandbox = Sandbox::new();
    let program = built(
        &sandbox,
        MPICH,
        &format!("--cflags -Wl,--disable-new-dtags,-rpath,{} -- @allreduce.c", library_folder(MPICH)),
    );
    assert_outcome(
        &sandbox.exec(OPENMPI, &format!("--fault port=8899 -- {program}")),
        None,
        "the program ran on",
    );
}

fn library_folder(toolchain: &str) -> String {
    Sandbox::new().ensure_installed(toolchain);
    let located = rankle_toolchain::locate(toolchain, &rankle::Config::load().unwrap());
    let Ok(rankle_toolchain::Located::Ready(toolchain)) = located else { panic!("{located:?}") };
    toolchain.mpi.unwrap().library.parent().unwrap().display().to_string()
}

#[test]
fn an_occupied_port_is_reported_by_a_program_on_sockets() {
    let result = direct("--fault port=29500 -- python3 @judging/sockets.py ok");
    assert_outcome(&result, Reported, "bind returned EADDRINUSE on rank 0");
}

#[test]
fn openshmem_reports_in_a_line_since_its_calls_return_nothing() {
    assert_outcome(
        &Sandbox::new().exec(OPENMPI, "-- @judging/symmetric.c not_symmetric"),
        Reported,
        "is not in symmetric space",
    );
}

#[test]
fn an_empty_symmetric_block_is_no_mismatch() {
    let result = Sandbox::new().exec(OPENMPI, "-- @judging/symmetric.c empty_block");
    assert_outcome(&result, Clean, "no errors; leaks not watched");
    assert_eq!(result.diagnosis, None);
}

#[rstest]
#[case("plain", "", Unnoticed)]
#[case("prints_results", "", Unnoticed)]
#[case("prints_the_text", "", Clean)]
#[case("asserts", "", Clean)]
#[case("has_a_handler", "", Clean)]
#[case("fails_anyway", ",harmless", Crash)]
fn a_failure_in_a_loop(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] mode: &str,
    #[case] more: &str,
    #[case] outcome: Outcome,
) {
    let line = format!("--fault call=MPI_Allreduce,nth=2,fail=14{more} -- @judging/ignores.c {mode}");
    assert_outcome(&Sandbox::new().exec(toolchain, &line), outcome, "");
}

#[rstest]
#[case::an_exception("", "1/0", Crash)]
#[case::a_server_that_fails("", "import socket; socket.create_server((str(), 0)); exit(3)", Crash)]
#[case::a_tool_that_says_no("", "exit(1)", Clean)]
#[case::an_occupied_port("--fault port=8899", "import socket; socket.create_server((str(), 8899))", Reported)]
#[case::a_mistake_after_it(
    "--fault port=8899",
    "import socket; socket.socket().connect_ex((str(), 8899)); 1/0",
    Crash
)]
fn behind_a_wrapper_with_no_mpi(#[case] options: &str, #[case] program: &str, #[case] outcome: Outcome) {
    assert_outcome(&direct(&format!(r#"{options} -- sh -c 'python3 -c "{program}" | cat'"#)), outcome, "");
}
