//! The rank program that links no stack. Each workload loads its own.
//!
//! The workloads are in the `rank.rs` of each stack's folder. Its function `run` gives `None` for another stack's.

use std::process::ExitCode;

use rankle_workload::{Job, Step, Stop, without_handlers};

// Declares those modules, and `STACKS` with the `run` of each.
include!(concat!(env!("OUT_DIR"), "/stacks.rs"));

fn main() -> ExitCode {
    // Several of these stacks are written in C++.
    rankle_workload::main(|job| without_handlers(|| run(job)))
}

fn run(job: &Job) -> Step {
    let unknown = || Stop::Unable(format!("{:?} is not a workload of this program", job.plan.workload));
    STACKS.iter().find_map(|run| run(job)).unwrap_or_else(|| Err(unknown()))
}
