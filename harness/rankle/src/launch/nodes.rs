//! Which nodes a job's ranks go to.

use rankle_protocol::node::{DOES_NOT_SEE, HAS_NO_DEVICE, MOST_VIRTUAL_HOSTS, VirtualHosts, blocks};
use rankle_text::output::printable;

use crate::text::excerpt;
use crate::{Case, Config, Error, Record, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Nodes {
    /// One node, which is this machine unless Slurm has to choose it.
    One,
    /// This many nodes, which Slurm chooses.
    Any(u32),
    /// These machines.
    Named(Vec<String>),
    /// This many virtual hosts.
    Virtual(u32),
}

impl Nodes {
    /// Chooses the nodes for `case`. There are never more nodes than ranks.
    pub fn of(case: &Case, config: &Config) -> Self {
        if let Some(count) = case.virtual_host_count() {
            return Self::Virtual(count);
        }
        let most = if case.stays_on_one_node() { 1 } else { case.ranks };
        match config.nodes.unwrap_or(config.hosts.len() as u32).clamp(1, most.max(1)) {
            count if !config.hosts.is_empty() => {
                Self::Named(config.hosts.iter().take(count as usize).cloned().collect())
            }
            1 => Self::One,
            count => Self::Any(count),
        }
    }

    pub fn count(&self) -> u32 {
        match self {
            Self::One => 1,
            Self::Any(count) | Self::Virtual(count) => *count,
            Self::Named(names) => names.len() as u32,
        }
    }

    /// `a:2,b:1`, as both `mpirun` and Hydra take it, if the nodes have names.
    pub fn with_slots(&self, ranks: u32) -> Option<String> {
        let names = match self {
            Self::Named(names) => names.clone(),
            Self::Virtual(count) => (0..*count).map(VirtualHosts::name).collect(),
            Self::One | Self::Any(_) => return None,
        };
        let slots = names.iter().zip(blocks(ranks, self.count()));
        Some(Vec::from_iter(slots.map(|(name, ranks)| format!("{name}:{ranks}"))).join(","))
    }
}

/// Refuses settings that contradict each other.
pub fn check(config: &Config) -> Result<()> {
    let (nodes, listed) = (config.nodes.unwrap_or(1) as usize, config.hosts.len());
    let problem = if let Err(problem) = Config::check_hosts(&config.hosts) {
        problem
    } else if nodes == 0 {
        "nodes is a number from 1".into()
    } else if config.virtual_hosts.is_some_and(|count| !(1..=MOST_VIRTUAL_HOSTS).contains(&count)) {
        format!("there must be 1 to {MOST_VIRTUAL_HOSTS} virtual hosts")
    } else if listed > 0 && nodes > listed {
        format!("{nodes} nodes are wanted, and the list of hosts has only {listed}")
    } else if config.virtual_hosts.is_some() && (nodes > 1 || listed > 0) {
        "virtual hosts are on this machine, so they go with neither nodes nor hosts".into()
    } else {
        return Ok(());
    };
    Err(Error::Launch(problem))
}

/// Fails if a daemon could not start some rank. That is a mistake in the set-up, which every later job would meet
/// too.
pub fn check_started(record: &Record, shim: &str) -> Result<()> {
    if record.ranks.iter().all(|rank| rank.started) {
        return Ok(());
    }
    let lines = || record.launcher_log.text.lines().filter(|line| line.contains(char::is_alphabetic));
    let of_shim =
        |mark: &str| lines().find_map(|line| line.strip_prefix("rankle: ").filter(|it| it.contains(mark)));
    let advice = "every node must see --out, the cache, the toolchain and the program under the same paths";
    let problem = if let Some(line) = of_shim(DOES_NOT_SEE) {
        format!("{line}; {advice}")
    } else if let Some(line) = of_shim(HAS_NO_DEVICE) {
        line.to_owned()
    } else if let Some(line) = lines().find(|line| line.contains(shim)) {
        format!("a node cannot start rankle's payload ({}); {advice}", excerpt(line))
    } else if record.ranks.iter().all(|rank| !rank.started) && record.launcher_exit.is_some() {
        let said = Vec::from_iter(lines().take(4).map(excerpt));
        format!(
            "the launcher started no rank: {}",
            if said.is_empty() { advice.into() } else { said.join(" ") }
        )
    } else {
        return Ok(());
    };
    Err(Error::Launch(printable(&problem)))
}
