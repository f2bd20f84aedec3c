//! Rank programs on UCP. `stack.toml` declares the calls that can fail, so `inject` records their errors.

mod client_server;
mod loopback;
mod reconnect;
mod ucp;

use rankle_protocol::workload::Workload;
use rankle_workload::{Job, Step};

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::UcpClientServer(workload) => Some(client_server::run(job, workload)),
        Workload::UcpLoopback(workload) => Some(loopback::run(job, workload)),
        Workload::UcpReconnect(workload) => Some(reconnect::run(job, workload)),
        _ => None,
    }
}
