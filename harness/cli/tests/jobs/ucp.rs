//! A user's program on UCP, whose calls UCX's `stack.toml` declares.

use rankle::Outcome::{self, *};
use rankle::Record;
use rankle_suites::OVER_UCX;
use rstest::rstest;

use crate::support::*;

#[rstest]
#[case::leak("--sample-on ucp_ep_close_nbx", "", Leak, "heap of rank 0 grew by 1.")]
#[case::no_leak("--sample-on ucp_tag_recv_nbx", "keep", Clean, "stayed level over 200 rounds")]
#[case::error(
    "--fault call=ucp_tag_recv_nbx,nth=2,count=-1",
    "",
    Reported,
    "returned UCS_ERR_MESSAGE_TRUNCATED"
)]
#[case::hang("--patience 2s --fault call=ucp_tag_recv_nbx,nth=2,tag=+1", "", Hang, "rank 0 waits in ucp_")]
#[case::failed_call("--fault call=ucp_ep_create,fail=-4", "", Clean, "exited with 1 because of the fault")]
#[case::failed_request(
    "--fault call=ucp_ep_close_nbx,fail=-4",
    "",
    Clean,
    "exited with 1 because of the fault"
)]
#[case::larger_count("--fault call=ucp_tag_recv_nbx,count=+1", "", None, "could itself overrun")]
fn its_calls_need_no_declaration(
    #[case] options: &str,
    #[case] argument: &str,
    #[case] outcome: impl Into<Option<Outcome>>,
    #[case] reason: &str,
) {
    let line = format!("exec -n 1 --json --toolchain ucx-1.22.0 {options} -- @ucp/reconnect.c {argument}");
    assert_outcome(&Sandbox::new().rankle(&line).result(), outcome, reason);
}

#[rstest]
fn the_calls_of_an_mpi_do_not_count(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let settings = OVER_UCX.map(|(name, value)| format!("--env {name}={value}")).join(" ");
    let result = Sandbox::new().exec(toolchain, &format!("{settings} -- @allreduce.c"));
    assert_outcome(&result, Clean, "no errors");
    for rank in Record::load(result.record.unwrap()).unwrap().ranks {
        assert!(rank.position.calls.keys().all(|name| name.starts_with("MPI_")), "{:?}", rank.position.calls);
    }
}
