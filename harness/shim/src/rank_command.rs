//! The command that starts a rank's program, with all that `inject` needs to find its job.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rankle_protocol::layout::{
    HEAP_INTERVAL_VARIABLE, JOB_VARIABLE, LAUNCHER_VARIABLE, PORTS_VARIABLE, RANK_VARIABLE, RANKS_VARIABLE,
    SHIM_VARIABLE, SUPERVISOR_VARIABLE,
};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;
use rustix::process::Signal;

use crate::rank_supervisor::RankSupervisor;
use crate::{rendezvous, wrapper};

pub fn make(&RankSupervisor { job, plan, rank, launcher, .. }: &RankSupervisor) -> Result<Command> {
    let mut command = wrapper::command(plan, &job.rank(rank))?;
    command.envs(rendezvous::variables(plan, rank));
    let filled_in = |value: &String| {
        let value = value.replace(Plan::RANK_NUMBER, &rank.to_string());
        value.replace(Plan::RANK_FOLDER, &job.rank(rank).0.to_string_lossy())
    };
    command.envs(plan.env.iter().map(|(name, value)| (name, filled_in(value))));
    match &plan.rank_input {
        _ if rank != Rank(0) => _ = command.stdin(Stdio::null()),
        Some(input) => _ = command.stdin(File::open(input).context("cannot open the job's input")?),
        None => {}
    }
    let prepend = |name: &str, ours: Vec<String>| {
        let existing = plan.env.get(name).map(filled_in).or_else(|| std::env::var(name).ok());
        (name.to_owned(), Vec::from_iter(ours.into_iter().chain(existing)).join(":"))
    };
    command.envs([prepend("LD_PRELOAD", plan.preload.iter().map(|it| it.display().to_string()).collect())]);
    if plan.workload.is_program() {
        // AddressSanitizer insists on being loaded first so that it gets `malloc`. Our preloads leave `malloc` alone.
        command.envs([prepend("ASAN_OPTIONS", vec!["verify_asan_link_order=0".into()])]);
        let ports =
            plan.faults.iter().enumerate().filter_map(|(id, fault)| Some(format!("{}:{id}", fault.port()?)));
        command.env(PORTS_VARIABLE, Vec::from_iter(ports).join(","));
    }
    command
        .envs(
            plan.sample_every.map(|time| (HEAP_INTERVAL_VARIABLE, (time.as_millis() / 2).max(1).to_string())),
        )
        .env(JOB_VARIABLE, &job.0)
        .env(RANK_VARIABLE, rank.to_string())
        .env(RANKS_VARIABLE, plan.ranks.to_string())
        .env(SUPERVISOR_VARIABLE, std::process::id().to_string())
        .env(LAUNCHER_VARIABLE, launcher)
        .env(SHIM_VARIABLE, std::env::current_exe()?)
        .process_group(0);
    if wrapper::is_gdb(plan) {
        wrapper::gdb::set_aside(&mut command, &job.rank(rank))?;
    }
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    Ok(command)
}
