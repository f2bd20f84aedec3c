//! Keeps a job on this machine although rankle runs inside a scheduler's allocation.
//!
//! `mpirun` and Hydra find an allocation by its variables, and then spread ranks over its nodes or start their daemons
//! through the scheduler. Neither can reach into a job's sandbox, so such a launcher does not get those variables.

use super::environment::Variables;

/// The variables by which launchers detect Slurm, PBS, Cobalt, LSF, Grid Engine and LoadLeveler. Ranks still get
/// them.
const ALLOCATION_VARIABLES: [&str; 17] = [
    "COBALT_JOBID",
    "COBALT_NODEFILE",
    "LOADL_HOSTFILE",
    "LSB_AFFINITY_HOSTFILE",
    "LSB_HOSTS",
    "LSB_JOBID",
    "LSB_MCPU_HOSTS",
    "PBS_ENVIRONMENT",
    "PBS_JOBID",
    "PBS_NODEFILE",
    "PE_HOSTFILE",
    "SLURM_JOBID",
    "SLURM_JOB_ID",
    "SLURM_JOB_NODELIST",
    "SLURM_NODELIST",
    "SLURM_STEP_NODELIST",
    "SLURM_TASKS_PER_NODE",
];

/// Slurm sets these to make Hydra start its proxies through `srun`.
const FOR_HYDRA: [&str; 4] = [
    "HYDRA_BOOTSTRAP",
    "HYDRA_LAUNCHER_EXTRA_ARGS",
    "I_MPI_HYDRA_BOOTSTRAP",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
];

/// Whether a launcher that is to stay on this machine must not inherit the variable `name`.
fn is_hidden(name: &str) -> bool {
    // If srun started rankle itself, these variables point to the process manager of that step.
    let is_of_step = name.starts_with("PMI_")
        || name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_") && !name.ends_with("PREFIX");
    let is_from_slurm = || std::env::var_os("SLURM_JOB_ID").is_some();
    ALLOCATION_VARIABLES.contains(&name) || (is_of_step || FOR_HYDRA.contains(&name)) && is_from_slurm()
}

/// The names of our own variables that are hidden.
pub fn hidden() -> Vec<String> {
    std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| is_hidden(name))
        .collect()
}

/// The hidden variables that a user's program may look for, as to name its files after the job.
pub fn for_ranks() -> Variables {
    ALLOCATION_VARIABLES
        .iter()
        .filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)))
        .collect()
}
