//! Memory that runs out, is too short, or is never given back.

use rankle::prelude::*;
use rankle::workload::{Ccl, NcclAllreduce, SHORTFALL_VARIABLE};

use super::{OfCcl, case, one_sum, seen_on_all};
use crate::reported;

pub const OUT_OF_MEMORY: i32 = 2;

pub fn cases(ccl: Ccl) -> Vec<Case> {
    let mut cases = failing_allocations(ccl);
    cases.extend([one_rank_allreduce(ccl), short_receive_buffer(ccl)]);
    cases
}

fn failing_allocations(ccl: Ccl) -> Vec<Case> {
    let (device, pinned) = match ccl {
        Ccl::Nccl => ((Call::CuMemAlloc, 1), (Call::CuMemHostAlloc, 1)),
        // The first is only a probe in 2.13, whose failure is no error.
        _ => ((Call::HipExtMallocWithFlags, 2), (Call::HipHostMalloc, 1)),
    };
    let failing = |variant, about: &str, fault| {
        case(ccl, 2, "failing_allocation", about, NcclAllreduce::default().ccl(ccl))
            .variant(variant)
            .inject(fault)
            .expect(reported().log("(NCCL WARN|FATAL ERROR).*out of memory"))
    };
    let early = |variant, (call, nth)| {
        let about =
            format!("On each rank, one of the library's first allocations of {variant} memory fails.");
        // Otherwise a recent release takes its memory from `cuMemCreate`.
        failing(variant, &about, Fault::on_all_ranks().at(call).nth(nth).fail(OUT_OF_MEMORY))
            .env("NCCL_CUMEM_ENABLE", 0)
            .env("NCCL_CUMEM_HOST_ENABLE", 0)
    };
    let about = "Each GPU has 4 MiB left, which is too little for the buffers of a connection.";
    vec![
        early("device", device).on_old_nccl_too(),
        early("pinned", pinned).slow(),
        failing("full_gpu", about, Fault::on_all_ranks().at(Call::NcclCommInitRank).exhaust_device(4.mib())),
    ]
}

fn one_rank_allreduce(ccl: Ccl) -> Case {
    const REPORT: &str = "https://github.com/NVIDIA/nccl/issues/1944";
    let sums = || NcclAllreduce::default().ccl(ccl).rounds(400);
    case(ccl, 1, "one_rank_allreduce", "A communicator of one rank sums 400 times.", sums())
        .watch([Resource::Heap])
        .control(Twin::running(sums().copies_only(true)))
        .known_in(ccl, "2.27.3..2.29.7", Outcome::Leak, REPORT)
        .on(Ccl::Nccl, |case| case.bug(Bug::new(REPORT, "An allreduce on one rank leaks 160 B of heap")))
        .slow()
}

/// A real GPU checks only whole pages, and would let the kernel write into whatever lies next.
fn short_receive_buffer(ccl: Ccl) -> Case {
    let about = "Rank 1 sums 1,024 ints into a buffer that has room for half of them.";
    // RCCL has one kernel for all collectives.
    let kernel = if ccl == Ccl::Nccl { "nccl(Dev)?Kernel_AllReduce" } else { "nccl(Dev)?Kernel_" };
    let mut case = case(ccl, 2, "short_receive_buffer", about, one_sum(ccl, 1024));
    case.device = case.device.map(Device::virtual_only);
    case.inject(Fault::on_rank(1).env(SHORTFALL_VARIABLE, "2048").invalid_use())
        .decided_by([1])
        .expect(reported())
        .known_in(
            ccl,
            "..",
            Expect::from(Outcome::Corruption)
                .finding(&format!("the kernel {kernel}.* of rank 1 .* past the end")),
            &seen_on_all(ccl, "the library does not hold a count against the size of its buffer"),
        )
}
