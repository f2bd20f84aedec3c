//! The cases' expectations, against what releases that need a real GPU are on record to say.
//!
//! Lines of 2.21.5 were seen on its host code. Those of 2.30.7 are the formats in its binary, filled in.

use rankle::Record;
use rankle::prelude::*;
use rankle_protocol::event::Event;
use rankle_protocol::sample::Sample;
use rstest::rstest;

use crate::support::case;
use crate::support::recorded::{error, hang, log, uneventful};

const OLD: &str = "2.21.5";
const NEW: &str = "2.30.7.1";
const OLD_BIND: &str = "Call to bind failed : Address already in use";
const NEW_BIND: &str = "Call to bind failed: Address already in use";
const OLD_COUNT: &str = "Bootstrap Root : mismatch in rank count from procs 2 : 3";
const NEW_COUNT: &str =
    "Bootstrap Root : mismatch in info from procs, nranks 2 vs 3, nroots 1 vs 1, iroot 0 vs 0, offset 0 vs 0";
const OLD_GPU: &str = "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 10000";
const NEW_GPU: &str = "Multiple Ranks are using the same GPU/Partition. Set NCCL_MULTI_RANK_GPU_ENABLE=1 to enable this configuration.";
const NO_INTERFACE: &str = "Bootstrap : no socket interface found";
const NO_DRIVER: &str = "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'";
const BAD_RANK: &str = "Invalid rank requested : 5/2";

/// What every rank did.
#[derive(Clone, Copy)]
enum Did {
    Nothing,
    Failed(&'static str),
    Hung,
    SummedWrongly,
    Leaked,
}
use Did::*;

const SYSTEM_ERROR: Did = Failed("ncclSystemError");
const INVALID_USAGE: Did = Failed("ncclInvalidUsage");
const CUDA_ERROR: Did = Failed("ncclUnhandledCudaError");

fn record(case: &Case, version: &str, warning: &str, did: Did) -> Record {
    let mut record = uneventful(case, &[("nccl", version)]);
    for rank in &mut record.ranks {
        match did {
            Failed(class) => rank.events.push(error("call", -1, Some(class))),
            Hung => record.ending = hang(rank, "ncclCommInitRank"),
            SummedWrongly => rank.events.push(Event::WrongData { detail: "the sum".into() }),
            Nothing | Leaked => {}
        }
        let held = |round| [(Resource::Heap, if matches!(did, Leaked) { 160 * round } else { 1 })].into();
        rank.events.extend(
            (1..=400).map(|round| Event::Sample(Sample { round, held: held(round), ..Sample::default() })),
        );
        if !warning.is_empty() {
            log(rank, &format!("NCCL WARN {warning}\n"));
        }
    }
    record
}

#[rstest]
#[case("rccl::missing_interface", OLD, NO_INTERFACE, INVALID_USAGE, Verdict::Pass)]
#[case("rccl::missing_interface", OLD, NO_DRIVER, CUDA_ERROR, Verdict::Fail)]
#[case("nccl::missing_interface", NEW, NO_INTERFACE, Nothing, Verdict::Fail)]
#[case("nccl::occupied_port", OLD, OLD_BIND, SYSTEM_ERROR, Verdict::Pass)]
#[case("nccl::occupied_port", NEW, NEW_BIND, SYSTEM_ERROR, Verdict::Pass)]
#[case("nccl::occupied_port", NEW, NO_DRIVER, CUDA_ERROR, Verdict::Fail)]
#[case("nccl::occupied_port", NEW, "", SYSTEM_ERROR, Verdict::Fail)]
#[case("nccl::mismatched_rank_count", OLD, OLD_COUNT, Hung, Verdict::Known)]
#[case("nccl::mismatched_rank_count", NEW, NEW_COUNT, Hung, Verdict::Known)]
#[case("nccl::mismatched_rank_count", NEW, NEW_COUNT, INVALID_USAGE, Verdict::Fixed)]
#[case("nccl::mismatched_rank_count", NEW, NO_DRIVER, CUDA_ERROR, Verdict::Fail)]
#[case("nccl::mismatched_rank_count", NEW, "", Hung, Verdict::Fail)]
#[case("nccl::mismatched_rank_count", "2.31.2", NEW_COUNT, Hung, Verdict::Fail)]
// The records have NCCL, whose release says nothing about RCCL.
#[case("rccl::mismatched_rank_count", NEW, NEW_COUNT, Hung, Verdict::Fail)]
#[case("nccl::duplicate_gpu", OLD, OLD_GPU, INVALID_USAGE, Verdict::Pass)]
#[case("nccl::duplicate_gpu", NEW, NEW_GPU, INVALID_USAGE, Verdict::Pass)]
#[case("nccl::duplicate_gpu", OLD, BAD_RANK, Failed("ncclInvalidArgument"), Verdict::Fail)]
#[case("nccl::duplicate_gpu", NEW, "", Nothing, Verdict::Fail)]
#[case("nccl::mismatched_counts/far_apart", NEW, "", Hung, Verdict::Known)]
#[case("nccl::mismatched_counts/two_apart", NEW, "", SummedWrongly, Verdict::Known)]
#[case("nccl::mismatched_counts/two_apart", NEW, "", INVALID_USAGE, Verdict::Fixed)]
#[case("nccl::mismatched_counts/two_apart", NEW, "", Nothing, Verdict::Fail)]
#[case("nccl::one_rank_allreduce", "2.26.5", "", Nothing, Verdict::Pass)]
#[case("nccl::one_rank_allreduce", "2.27.3", "", Leaked, Verdict::Known)]
#[case("nccl::one_rank_allreduce", "2.29.3.1", "", Leaked, Verdict::Known)]
#[case("nccl::one_rank_allreduce", "2.29.7", "", Leaked, Verdict::Fail)]
fn verdicts(
    #[case] label: &str,
    #[case] version: &str,
    #[case] warning: &str,
    #[case] did: Did,
    #[case] verdict: Verdict,
) {
    let case = case(label);
    let control = record(&Case::new("control", case.workload.clone()), version, "", Nothing);
    let result = rankle::judge(&record(&case, version, warning, did), Some(&control));
    assert_eq!(result.verdict, verdict, "{result}");
}
