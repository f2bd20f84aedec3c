//! The variables of the ranks, and the faults that hold from their start.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rankle::privacy::{Anonymizer, Secrets};
use rankle::{Fault, Resource};
use rankle_protocol::fault::{Condition, MISSING_ADDRESS, MISSING_INTERFACE, Template};
use rankle_protocol::node::{FABRIC, VISIBLE_DEVICES};
use rankle_protocol::plan::Plan;
use rankle_protocol::sample::{NO_THREAD_CACHES, TUNABLES_VARIABLE};

use crate::job::Job;
use crate::leaks;
use crate::program::quote;

/// run.sh sets the like of these itself, where the launcher needs them.
const OF_LAUNCHER: [&str; 3] =
    ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_plm_rsh_agent"];

/// The job's variables, in two parts: those that mean the same on another machine, and the rest.
pub fn variables<'a>(job: &'a Job) -> (BTreeMap<&'a String, &'a String>, BTreeMap<&'a String, &'a String>) {
    let is_of_job = |(name, value): &(&String, &String)| {
        job.record.toolchain.env.get(*name) != Some(value)
            && !OF_LAUNCHER.contains(&name.as_str())
            && !(job.ran_on_several_hosts() && *value == FABRIC)
    };
    job.record.env.iter().filter(is_of_job).partition(|(name, value)| {
        let is_local =
            value.starts_with('/') && !value.starts_with("/dev/") || Anonymizer::has_changed(value);
        is_name(name)
            && !is_local
            && !value.contains(Secrets::MASK)
            && !VISIBLE_DEVICES.contains(&name.as_str())
    })
}

/// Whether a shell takes `name` for a variable.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The commands for the launcher and all ranks, and those that only a rank can run.
pub fn exports(job: &Job) -> Result<(Vec<String>, Vec<String>)> {
    let (mut of_job, mut of_rank) = (Vec::new(), Vec::new());
    for (name, value) in variables(job).0 {
        // Any other variable could be one of run.sh's own.
        let is_of_stack =
            job.case.all_stacks().flat_map(|it| &it.variables).any(|start| name.starts_with(start));
        let is_for_all = is_of_stack || ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"].contains(&name.as_str());
        let lines = if is_for_all && !value.contains(Plan::RANK_FOLDER) { &mut of_job } else { &mut of_rank };
        lines.push(export(job, name, value)?);
    }
    if leaks::tolerances(job).contains_key(&Resource::Heap) {
        of_rank.push("# glibc counts the freed blocks in its threads' caches as in use.".into());
        of_rank.push(format!(r#"export {TUNABLES_VARIABLE}="{NO_THREAD_CACHES}:${TUNABLES_VARIABLE}""#));
    }
    Ok((of_job, of_rank))
}

pub fn export(job: &Job, name: &str, value: &str) -> Result<String> {
    if !is_name(name) {
        bail!("a shell cannot set the variable {name:?}");
    }
    let name = match name.strip_prefix("RANKLE_").filter(|_| !job.is_users()) {
        Some(parameter) => format!("WORKLOAD_{parameter}"),
        None => name.to_owned(),
    };
    let parts = value.split(Plan::RANK_FOLDER).map(quote).collect::<Result<Vec<_>>>()?;
    Ok(format!("export {name}={}", parts.join(r#""$own""#)))
}

/// The command with which a rank applies `fault` before it starts, if that is how it is applied.
pub fn fault_command(job: &Job, fault: &Fault) -> Result<Option<String>> {
    let naming = |it: &Template, name| export(job, &it.variable, &it.value.replace("{}", name));
    let command = match fault.condition() {
        Some(Condition::Env(name, value)) => export(job, name, value)?,
        Some(Condition::MissingInterface(template)) => naming(template, MISSING_INTERFACE)?,
        Some(Condition::MissingAddress(template)) => naming(template, MISSING_ADDRESS)?,
        Some(Condition::FewDescriptors(limit)) => format!("ulimit -n {limit}"),
        Some(Condition::Absent) => "exit 0".into(),
        // These concern the whole job.
        Some(
            Condition::PortBound(_)
            | Condition::PortSilent(_)
            | Condition::SmallShm(_)
            | Condition::BrokenLink(..),
        )
        | None => return Ok(None),
        Some(other) => bail!("the fault {other} cannot be written in a script"),
    };
    let condition = fault.rank.map(|rank| format!(r#"[ "$rank" = {rank} ] && "#)).unwrap_or_default();
    Ok(Some(format!("{condition}{command} # This is a fault.")))
}
