//! The launcher for stacks that bring none: it starts every rank here, and waits for all of them.

use std::process::{Command, ExitCode};

use anyhow::Result;
use rankle_protocol::layout::JobDir;
use rankle_protocol::plan::Plan;

pub fn run(job: &JobDir, plan: &Plan) -> Result<ExitCode> {
    let shim = std::env::current_exe()?;
    let start = |rank: u32| {
        Command::new(&shim).arg("rank").arg(&job.0).env(&plan.rank_variable, rank.to_string()).spawn()
    };
    let mut all_succeeded = true;
    for mut rank in (0..plan.ranks).map(start).collect::<Result<Vec<_>, _>>()? {
        all_succeeded &= rank.wait()?.success();
    }
    Ok(if all_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
