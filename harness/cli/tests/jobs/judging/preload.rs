//! rankle's buffers and hooks do no damage of their own.

use rankle::Outcome::*;
use rankle::Record;
use rstest::rstest;

use crate::support::*;

#[rstest]
#[case("--fault rank=1,call=MPI_Recv,count=+1", "two_arrays")]
#[case("--sample-on MPI_Barrier --fault call=MPI_Isend,count=+10", "freed_requests")]
#[case("--fault call=MPI_Reduce_scatter_block,count=+10", "in_place")]
fn a_larger_buffer(#[values(MPICH, OPENMPI)] toolchain: &str, #[case] options: &str, #[case] mode: &str) {
    assert_outcome(
        &Sandbox::new().exec(toolchain, &format!("{options} -- @judging/buffers.c {mode}")),
        Clean,
        "no errors",
    );
}

#[rstest]
fn an_error_handler_that_does_not_return(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[values("throws", "jumps")] mode: &str,
) {
    let line =
        format!("--patience 1s --fault rank=1,call=MPI_Recv,count=-5 -- @judging/leaves_calls.cpp {mode}");
    let result = Sandbox::new().exec(toolchain, &line);
    assert_outcome(&result, Reported, "MPI_Recv returned MPI_ERR_TRUNCATE on rank 1");
    let record = Record::load(result.record.unwrap()).unwrap();
    assert_eq!(record.ranks[1].position.calls["MPI_Barrier"], 1, "later calls are seen");
}

/// On MPICH 5.0.2, AddressSanitizer finds a read past a buffer in `MPI_Init`.
#[rstest]
#[case::a_cancelled_thread("", "cancels")]
#[case::errno_across_a_sample("--sample-on MPI_Comm_size --watch shm", "errno")]
#[case::a_search_for_its_mpi("", "address")]
#[case::thread_sanitizer("--cflags -fsanitize=thread --env TSAN_OPTIONS=report_bugs=0", "plain")]
#[case::leak_sanitizer("--cflags -fsanitize=leak --env LSAN_OPTIONS=detect_leaks=0", "plain")]
#[case::address_sanitizer("--cflags -fsanitize=address --env ASAN_OPTIONS=detect_leaks=0", "plain")]
fn a_correct_program_with(#[case] options: &str, #[case] mode: &str) {
    let result =
        Sandbox::new().exec("mpich-4.2.1", &format!("{options} -- @judging/leaves_calls.cpp {mode}"));
    assert_outcome(&result, Clean, "no errors");
}

#[rstest]
fn calls_are_seen_however_they_are_bound(
    #[values("-fPIE", "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie")] flags: &str,
) {
    let result = Sandbox::new().exec(OPENMPI, &format!("--cflags {flags} -- @judging/symmetric.c floats"));
    assert_eq!([output_of(&result, 0), output_of(&result, 1)], ["3.5 2.5\n", "2.5 3.5\n"]);
    let calls = Record::load(result.record.unwrap()).unwrap().ranks.remove(0).position.calls;
    assert_eq!([calls["shmem_double_p"], calls["shmem_double_g"]], [1, 1]);
}
