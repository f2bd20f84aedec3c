//! The launcher for stacks that bring none: it starts every rank here, and waits for all of them.

use std::process::{Command, ExitCode};

use anyhow::Result;
use rankle_protocol::layout::JobDir;
use rankle_protocol::node::{VirtualHosts, node_of};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;

pub fn run(job: &JobDir, plan: &Plan) -> Result<ExitCode> {
    let shim = std::env::current_exe()?;
    let start = |rank: u32| {
        let mut command = Command::new(&shim);
        if let Some(hosts) = &plan.virtual_hosts {
            let host = VirtualHosts::name(node_of(Rank(rank), plan.ranks, hosts.count));
            command.arg("on").arg(host).arg(&shim);
        }
        command.arg("rank").arg(&job.0).env(&plan.rank_variable, rank.to_string()).spawn()
    };
    let mut all_succeeded = true;
    for mut rank in (0..plan.ranks).map(start).collect::<Result<Vec<_>, _>>()? {
        all_succeeded &= rank.wait()?.success();
    }
    Ok(if all_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
