//! The launchers that come with an MPI: Open MPI's `mpirun` and MPICH's Hydra.

use rankle_toolchain::Version;

use super::allocation;
use super::launcher::{Launcher, Program, Request, YIELD};
use super::nodes::Nodes;

pub struct Mpirun {
    program: Program,
    nodes: Nodes,
}

impl Mpirun {
    /// Creates the launcher. `version` is that of its Open MPI.
    pub fn new(mut program: Program, nodes: Nodes, version: Option<&Version>) -> Self {
        // Older releases do not read the variables that let root run them, and in its sandbox any user is root.
        if version.is_some_and(|version| version.numbers() < &[4, 1][..]) {
            program.arguments.insert(0, "--allow-run-as-root".into());
        }
        Self { program, nodes }
    }
}

impl Launcher for Mpirun {
    fn command(&self, request: &Request) -> Vec<String> {
        let mut options = Vec::new();
        // Ranks poll while they wait, so jobs that are bound to the same cores starve each other.
        if !self.program.arguments.iter().any(|word| word.contains("bind-to") || word.contains("map-by")) {
            options.extend(["--oversubscribe", "--bind-to", "none"]);
        }
        let hosts = self.nodes.with_slots(request.ranks);
        options.extend(hosts.iter().flat_map(|hosts| ["--host", hosts]));
        if let Some(agent) = &request.agent {
            // Only mpirun itself may enter a host.
            options.extend(["--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1"]);
        } else if self.is_remote() {
            options.extend(request.variables.iter().flat_map(|name| ["-x", name]));
        }
        self.program.command(options.into_iter().map(String::from).collect(), request)
    }

    fn rank_variable(&self) -> &'static str {
        "OMPI_COMM_WORLD_RANK"
    }

    fn defaults(&self) -> Vec<(&'static str, &'static str)> {
        let mut defaults = vec![
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            YIELD,
            // Otherwise each failed job waits a second or two between SIGTERM and SIGKILL.
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
            ("PRTE_MCA_odls_base_sigkill_timeout", "0"),
        ];
        // mpirun refuses to start where it finds no ssh, even for ranks on this machine.
        defaults.extend((self.nodes == Nodes::One).then_some(("OMPI_MCA_plm_rsh_agent", "false")));
        defaults
    }

    fn hidden_variables(&self) -> Vec<String> {
        if self.is_remote() { Vec::new() } else { allocation::hidden() }
    }

    fn is_remote(&self) -> bool {
        matches!(self.nodes, Nodes::Named(_))
    }
}

pub struct Hydra {
    pub program: Program,
    pub nodes: Nodes,
}

impl Hydra {
    fn has_chosen_launcher(&self) -> bool {
        self.program.arguments.iter().any(|word| word == "-launcher" || word == "-bootstrap")
    }
}

impl Launcher for Hydra {
    fn command(&self, request: &Request) -> Vec<String> {
        let hosts = self.nodes.with_slots(request.ranks);
        let mut options = match &request.agent {
            Some(agent) => vec!["-launcher", "ssh", "-launcher-exec", agent],
            None if self.has_chosen_launcher() || hosts.is_some() => Vec::new(),
            None => vec!["-launcher", "fork"],
        };
        options.extend(hosts.iter().flat_map(|hosts| ["-hosts", hosts]));
        self.program.command(options.into_iter().map(String::from).collect(), request)
    }

    fn rank_variable(&self) -> &'static str {
        "PMI_RANK"
    }

    fn hidden_variables(&self) -> Vec<String> {
        if self.is_remote() || self.has_chosen_launcher() { Vec::new() } else { allocation::hidden() }
    }

    fn is_remote(&self) -> bool {
        matches!(self.nodes, Nodes::Named(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_listed_host_gets_its_block_of_ranks() {
        let program = || Program { path: "start".into(), arguments: vec!["-v".into()] };
        let nodes = || Nodes::Named(vec!["a".into(), "b".into()]);
        let line = |launcher: &dyn Launcher| launcher.command(&Request::example()).join(" ");
        assert_eq!(
            line(&Mpirun { program: program(), nodes: nodes() }),
            "start --oversubscribe --bind-to none --host a:2,b:1 -x PATH -v -n 3 shim rank job"
        );
        assert_eq!(
            line(&Hydra { program: program(), nodes: nodes() }),
            "start -hosts a:2,b:1 -v -n 3 shim rank job"
        );
    }
}
