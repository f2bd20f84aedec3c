//! What starts ranks. A new way to start them is one more implementation of [`Launcher`].

use std::path::{Path, PathBuf};

use rankle_toolchain::MpiAbi;

use crate::workload::RankProgram;
use crate::{Case, Config, Error, Result, Toolchain};

/// What a launcher is asked to start.
pub struct Request<'a> {
    pub ranks: u32,
    /// `shim rank folder` is each rank's command line.
    pub shim: &'a str,
    pub folder: &'a str,
}

pub trait Launcher {
    /// Its whole command line.
    fn command(&self, request: &Request) -> Vec<String>;

    /// The variable in which it gives each rank its number.
    fn rank_variable(&self) -> &'static str;

    /// Variables that make it fit for tests. Any other setting overrides them.
    fn defaults(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether a daemon starts the ranks, so that they are neither in our sandbox nor ours to kill.
    fn uses_daemon(&self) -> bool {
        false
    }
}

/// A launcher's program, and the user's arguments for it.
struct Program {
    path: PathBuf,
    arguments: Vec<String>,
}

impl Program {
    fn command(&self, options: &[&str], request: &Request) -> Vec<String> {
        let mut words = vec![self.path.to_string_lossy().into_owned()];
        words.extend(options.iter().map(|word| word.to_string()));
        words.extend(self.arguments.iter().cloned());
        words.extend(
            ["-n", &request.ranks.to_string(), request.shim, "rank", request.folder].map(String::from),
        );
        words
    }
}

struct Mpirun(Program);

impl Launcher for Mpirun {
    fn command(&self, request: &Request) -> Vec<String> {
        // Ranks poll while they wait, so jobs that are bound to the same cores starve each other.
        let binds = self.0.arguments.iter().any(|word| word.contains("bind-to") || word.contains("map-by"));
        self.0.command(if binds { &[] } else { &["--oversubscribe", "--bind-to", "none"] }, request)
    }

    fn rank_variable(&self) -> &'static str {
        "OMPI_COMM_WORLD_RANK"
    }

    fn defaults(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            // Otherwise each failed job waits a second or two between SIGTERM and SIGKILL.
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
            ("PRTE_MCA_odls_base_sigkill_timeout", "0"),
            // mpirun refuses to start where it finds no ssh, even for ranks on this machine.
            ("OMPI_MCA_plm_rsh_agent", "false"),
        ]
    }
}

struct Hydra(Program);

impl Launcher for Hydra {
    fn command(&self, request: &Request) -> Vec<String> {
        let chosen = self.0.arguments.iter().any(|word| word == "-launcher" || word == "-bootstrap");
        self.0.command(if chosen { &[] } else { &["-launcher", "fork"] }, request)
    }

    fn rank_variable(&self) -> &'static str {
        "PMI_RANK"
    }
}

/// Starts a step of the allocation that we are in, on the node that we are on.
struct Srun {
    program: Program,
    node: String,
}

impl Launcher for Srun {
    fn command(&self, request: &Request) -> Vec<String> {
        let node = format!("--nodelist={}", self.node);
        self.program.command(
            &["--nodes=1", &node, "--overlap", "--overcommit", "--export=ALL", "--kill-on-bad-exit=1"],
            request,
        )
    }

    fn rank_variable(&self) -> &'static str {
        "SLURM_PROCID"
    }

    fn uses_daemon(&self) -> bool {
        true
    }
}

/// For stacks that bring no launcher.
struct Direct;

impl Launcher for Direct {
    fn command(&self, request: &Request) -> Vec<String> {
        [request.shim, "spawn", request.folder].map(String::from).into()
    }

    fn rank_variable(&self) -> &'static str {
        rankle_protocol::layout::RANK_VARIABLE
    }
}

/// The configured launcher, or else the toolchain's. Ranks that use no MPI are started directly.
pub fn choose(case: &Case, toolchain: &Toolchain, config: &Config) -> Result<Box<dyn Launcher>> {
    let needs = case.workload.needs();
    let uses_mpi = needs.mpi_launcher || needs.program == RankProgram::Own;
    let named = config.launcher.as_deref();
    let is_wanted = named.is_some() || toolchain.launcher.is_some();
    let mpi = match &toolchain.mpi {
        _ if !uses_mpi || named == Some("direct") => return Ok(Box::new(Direct)),
        Some(mpi) => mpi,
        None if is_wanted => {
            let name = &toolchain.name;
            return Err(Error::Launch(format!(
                "a launcher is named, but no MPI was found in {name}; name its `compiler` or `prefix`"
            )));
        }
        None => return Ok(Box::new(Direct)),
    };
    if named.map(Path::new).or(toolchain.launcher.as_deref()).is_some_and(|it| it.ends_with("srun"))
        && toolchain.container.is_some()
    {
        return Err(Error::Launch("srun cannot start ranks in an image".into()));
    }
    let path = match named {
        Some("hydra") => find("mpiexec.hydra", toolchain)?,
        Some(name) => find(name, toolchain)?,
        None => toolchain.launcher.clone().ok_or_else(|| {
            Error::Launch(format!(
                "{} has no mpirun, mpiexec or srun; name one with --launcher",
                toolchain.name
            ))
        })?,
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if ["jsrun", "aprun", "flux"].contains(&name.as_str()) {
        return Err(Error::Launch(format!(
            "{name} is not supported; use Open MPI's mpirun, MPICH's Hydra or srun"
        )));
    }
    let program = Program { path, arguments: [&toolchain.launcher_args[..], &config.launcher_args].concat() };
    Ok(match mpi.abi {
        _ if name == "srun" => {
            // Ranks write their journals through a mapping, which only their own node sees at once.
            let node = std::env::var("SLURMD_NODENAME").ok();
            let advice = "with srun, run rankle on a compute node within an allocation, as in a batch script";
            Box::new(Srun { program, node: node.ok_or_else(|| Error::Launch(advice.into()))? })
        }
        MpiAbi::OpenMpi if !name.contains("hydra") => Box::new(Mpirun(program)),
        _ => Box::new(Hydra(program)),
    })
}

fn find(name: &str, toolchain: &Toolchain) -> Result<PathBuf> {
    super::program::search(Path::new(name), toolchain).ok_or_else(|| {
        Error::Launch(format!(
            "there is no launcher {name:?}; name mpirun, mpiexec, hydra, srun, direct, or a file"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn srun_stays_on_our_node_and_the_users_arguments_come_last() {
        let program = Program { path: "srun".into(), arguments: vec!["--mpi=pmi2".into()] };
        let words =
            Srun { program, node: "n1".into() }.command(&Request { ranks: 2, shim: "shim", folder: "job" });
        let options = "--nodes=1 --nodelist=n1 --overlap --overcommit --export=ALL --kill-on-bad-exit=1";
        assert_eq!(words.join(" "), format!("srun {options} --mpi=pmi2 -n 2 shim rank job"));
    }
}
