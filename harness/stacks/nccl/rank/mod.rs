//! Workloads on NCCL and RCCL.

mod allreduce;
mod collectives;
mod communicator;
mod data;
mod image;

use std::fmt::Display;
use std::str::FromStr;

use rankle_protocol::workload::Workload;
use rankle_workload::{Job, Step, Stop};

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::NcclUniqueId(workload) => Some(communicator::make_id(job, workload.ccl)),
        Workload::NcclCommunicators(workload) => Some(communicator::form_repeatedly(job, workload)),
        Workload::NcclAllreduce(workload) => Some(allreduce::run(job, workload)),
        Workload::NcclCollectives(workload) => Some(collectives::run(job, workload)),
        _ => None,
    }
}

/// The value of a variable through which a fault makes this rank differ from the others.
fn variable<T: FromStr<Err: Display>>(name: &str) -> Step<Option<T>> {
    let parse =
        |text: String| text.parse().map_err(|error| Stop::Unable(format!("{name} is {text:?}: {error}")));
    std::env::var(name).ok().map(parse).transpose()
}
