//! The workloads against a double of RCCL, which misbehaves on demand. These look at what a workload passed and
//! found, never at a verdict.

use rankle::prelude::*;
use rstest::rstest;

use crate::support::case;
use crate::{Double, run};

const DOUBLES: &[Double] = &[("rccl.c", "librccl.so", &[]), ("hip.c", "libamdhip64.so", &[])];

#[track_caller]
fn assert_shows(case: Case, outcome: Outcome, wanted: &[&str]) {
    run(case, DOUBLES).assert(outcome, wanted);
}

fn without_faults(label: &str) -> Case {
    let mut case = case(label);
    case.faults.clear();
    case.no_control("the double misbehaves there too")
}

#[rstest]
#[case("missing_interface", Outcome::Unnoticed, &["interface=missing0"])]
#[case("occupied_port", Outcome::Clean, &["rank=0 ranks=2 device=0 root=127.0.0.1:28900", "destroyed"])]
#[case("mismatched_rank_count", Outcome::Reported, &["rank=0 ranks=2", "rank=1 ranks=3 device=1", "ncclCommInitRank returned ncclInvalidUsage"])]
#[case("duplicate_gpu", Outcome::Unnoticed, &["rank=0 ranks=2 device=0", "rank=1 ranks=2 device=0"])]
#[case("mismatched_counts/far_apart", Outcome::Reported, &["count=65536\n", "count=16\n", "ncclAllReduce returned ncclInvalidArgument"])]
#[case("mismatched_counts/two_apart", Outcome::Reported, &["count=1024\n", "count=1022\n"])]
#[case("one_rank_allreduce", Outcome::Clean, &["rank=0 ranks=1", "count=1024\n", "destroyed"])]
fn a_fault_reaches_the_library_and_its_control_is_clean(
    #[case] name: &str,
    #[case] outcome: Outcome,
    #[case] wanted: &[&str],
) {
    assert_shows(case(&format!("rccl::{name}")), outcome, wanted);
}

#[rstest]
#[case("duplicate_gpu", "drop_last", Outcome::Corruption, "sum 1: 1 of 1024 elements are wrong; [1023]")]
#[case("duplicate_gpu", "overrun", Outcome::Corruption, "4 bytes past the sum were written")]
#[case("duplicate_gpu", "in_progress", Outcome::Hang, "rank 0 waits in ncclCommGetAsyncError")]
#[case(
    "duplicate_gpu",
    "fail_later",
    Outcome::Reported,
    "ncclCommGetAsyncError returned ncclRemoteError on rank 0"
)]
#[case(
    "mismatched_types",
    "drop_last",
    Outcome::Corruption,
    "(sum, apart): 1 of 1024 elements are wrong; [1023]"
)]
#[case("mismatched_types", "overrun", Outcome::Corruption, "4 bytes past the result of the allreduce")]
fn a_misdeed_is_found(
    #[case] name: &str,
    #[case] misdeed: &str,
    #[case] outcome: Outcome,
    #[case] text: &str,
) {
    let case = without_faults(&format!("rccl::{name}")).patience(Duration::from_secs(2));
    assert_shows(case.env("DOUBLE", misdeed), outcome, &[text]);
}

#[test]
fn a_leak_of_160_bytes_a_sum_is_found() {
    // With the allocator's own header.
    assert_shows(
        case("rccl::one_rank_allreduce").env("DOUBLE", "leak"),
        Outcome::Leak,
        &["by 176 B a round"],
    );
}

#[test]
fn a_count_is_never_raised_past_the_buffer() {
    let longer = Fault::on_rank(1).at(Call::NcclAllReduce).count_by(1);
    let result = run(without_faults("rccl::duplicate_gpu").inject(longer), DOUBLES).result;
    assert!(result.reason.contains("would itself overrun the buffers"), "{result}");
}
