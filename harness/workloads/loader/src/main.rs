//! The rank program that links no stack. Each workload loads its own.

mod ascend;
mod export_then_free;
mod load_cost;
mod nccl;
mod openshmem;
mod ucx;

use std::process::ExitCode;

use rankle_protocol::workload::Workload;
use rankle_workload::{Job, Step, Stop, without_handlers};

fn main() -> ExitCode {
    // Several of these stacks are written in C++.
    rankle_workload::main(|job| without_handlers(|| run(job)))
}

fn run(job: &Job) -> Step {
    match &job.plan.workload {
        Workload::MemfabricPut(workload) => ascend::memfabric::put(job, workload),
        Workload::AclshmemPut(workload) => ascend::aclshmem::put(job, workload, false),
        Workload::AclshmemPutOverMpi(workload) => ascend::aclshmem::put(job, &workload.put, true),
        Workload::HcclAllreduce(workload) => ascend::hccl::allreduce(job, workload),
        Workload::ProfilerControl(workload) => ascend::profiler::control(job, workload),
        Workload::SymmetricPut(workload) => openshmem::symmetric_put(job, workload),
        Workload::NcclUniqueId(workload) => nccl::unique_id(job, workload),
        Workload::NcclAllreduce(workload) => nccl::allreduce(job, workload),
        Workload::ExportThenFree(workload) => export_then_free::run(job, workload),
        Workload::LoadCost(workload) => load_cost::measure(job, workload),
        Workload::UcpLoopback(workload) => ucx::loopback(job, workload),
        other => Err(Stop::Unable(format!("{other:?} is not a workload of this program"))),
    }
}
