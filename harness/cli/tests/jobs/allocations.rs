//! Jobs that stay on this machine, while rankle runs in a scheduler's allocation of other nodes.

use rankle::{Outcome, Verdict};
use rstest::rstest;

use crate::support::*;

/// What a step of `srun --mpi=pmix` has. Its nodes do not exist, and the job's network has only loopback.
const SLURM: &str = "SLURM_JOB_ID=7 SLURM_JOBID=7 SLURM_NODELIST=n[1-2] SLURM_JOB_NODELIST=n[1-2] SLURM_NNODES=2 \
    SLURM_JOB_NUM_NODES=2 SLURM_TASKS_PER_NODE=1(x2) SLURM_JOB_CPUS_PER_NODE=1(x2) SLURM_PROCID=0 PMI_RANK=0 \
    PMIX_NAMESPACE=slurm.pmix.7.0 PMIX_RANK=0 HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher";
const PBS: &str = "PBS_ENVIRONMENT=PBS_BATCH PBS_JOBID=7 PBS_NODEFILE=nodes";

fn within(allocation: &str, line: &str) -> Ran {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("nodes"), "n1\nn2\n").unwrap();
    let mut shell = sandbox.shell_apart(&format!("ip link set lo up; rankle {line}"));
    Ran::of(shell.envs(allocation.split_whitespace().filter_map(|it| it.split_once('='))))
}

#[rstest]
#[case(SLURM, OPENMPI)]
#[case(SLURM, "openmpi-4.1.6")]
#[case(SLURM, MPICH)]
#[case(PBS, OPENMPI)]
#[case(PBS, MPICH)]
fn a_case_passes(#[case] allocation: &str, #[case] toolchain: &str) {
    let line = format!("run --exact mpi::short_receive --toolchain {toolchain} --json");
    let result = within(allocation, &line).result();
    assert_eq!(result.verdict, Verdict::Pass, "{result}");
}

#[test]
fn a_job_reaches_virtual_hosts() {
    let line =
        format!("exec -n 2 --toolchain {MPICH} --virtual-hosts 2 --json -- {:?}", fixture("allreduce.c"));
    let result = within(SLURM, &line).result();
    assert_outcome(&result, Outcome::Clean, "");
    assert_ne!(result.ranks[0].node, result.ranks[1].node);
}

#[test]
fn a_users_program_still_knows_its_job() {
    let program = "sh -c 'echo $SLURM_JOB_ID $SLURM_JOB_NODELIST; exec \"$0\"'";
    let sandbox = Sandbox::new();
    let compiled = sandbox.compiled(OPENMPI, "-- @allreduce.c");
    let line = format!("exec -n 2 --toolchain {OPENMPI} --json -- {program} {compiled:?}");
    let result = within(SLURM, &line).result();
    assert_outcome(&result, Outcome::Clean, "");
    assert!(output_of(&result, 1).starts_with("7 n[1-2]\n"));
}
