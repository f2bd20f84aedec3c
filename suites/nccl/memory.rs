//! Memory that runs out, is too short, or is never given back.

use rankle::prelude::*;
use rankle::workload::{Ccl, NcclAllreduce, SHORTFALL_VARIABLE};

use super::{OnNccl, case, one_sum};
use crate::reported;

const OUT_OF_MEMORY: i32 = 2;

pub fn cases(ccl: Ccl) -> Vec<Case> {
    let mut cases = failing_allocations(ccl);
    cases.push(one_rank_allreduce(ccl));
    cases.extend((ccl == Ccl::Nccl).then(short_receive_buffer));
    cases
}

fn failing_allocations(ccl: Ccl) -> Vec<Case> {
    let (device, pinned) = match ccl {
        Ccl::Nccl => (Call::CuMemAlloc, Call::CuMemHostAlloc),
        _ => (Call::HipMalloc, Call::HipHostMalloc),
    };
    let failing = |variant, about: &str, fault| {
        case(ccl, 2, "failing_allocation", about, NcclAllreduce::default().ccl(ccl))
            .variant(variant)
            .inject(fault)
            .expect(reported().log("NCCL WARN .*out of memory"))
    };
    let first = |variant, call| {
        let about = format!("On each rank, the library's first allocation of {variant} memory fails.");
        // Otherwise a recent release takes its memory from `cuMemCreate`.
        failing(variant, &about, Fault::on_all_ranks().at(call).nth(1).fail(OUT_OF_MEMORY))
            .env("NCCL_CUMEM_ENABLE", 0)
            .env("NCCL_CUMEM_HOST_ENABLE", 0)
    };
    let about = "Each GPU has 4 MiB left, which is too little for the buffers of a connection.";
    vec![
        first("device", device).on_both_releases(),
        first("pinned", pinned).slow_on_nccl(),
        failing("full_gpu", about, Fault::on_all_ranks().at(Call::NcclCommInitRank).exhaust_device(4.mib())),
    ]
}

fn one_rank_allreduce(ccl: Ccl) -> Case {
    const REPORT: &str = "https://github.com/NVIDIA/nccl/issues/1944";
    let sums = || NcclAllreduce::default().ccl(ccl).rounds(400);
    case(ccl, 1, "one_rank_allreduce", "A communicator of one rank sums 400 times.", sums())
        .watch([Resource::Heap])
        .control(Twin::running(sums().copies_only(true)))
        .known_in_nccl("2.27.3..2.29.7", Outcome::Leak, REPORT)
        .on_nccl(|case| case.bug(Bug::new(REPORT, "An allreduce on one rank leaks 160 B of heap")).slow())
}

/// A real GPU checks only whole pages, and would let the kernel write into whatever lies next.
fn short_receive_buffer() -> Case {
    let about = "Rank 1 sums 1,024 ints into a buffer that has room for half of them.";
    let mut case = case(Ccl::Nccl, 2, "short_receive_buffer", about, one_sum(Ccl::Nccl, 1024));
    case.device = case.device.map(Device::virtual_only);
    case.inject(Fault::on_rank(1).env(SHORTFALL_VARIABLE, "2048").invalid_use())
        .decided_by([1])
        .expect(reported())
        .known_in_nccl(
            "..",
            Expect::from(Outcome::Corruption)
                .finding("the kernel nccl(Dev)?Kernel_AllReduce.* of rank 1 .* past the end"),
            "seen from 2.11.4 to 2.29.7: NCCL does not hold a count against the size of its buffer",
        )
}
