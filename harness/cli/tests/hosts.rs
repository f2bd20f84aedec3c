//! Jobs on several hosts: virtual ones, and others that the harness knows only through a launcher and a folder.

#[path = "jobs/support.rs"]
#[allow(dead_code, unused_imports, reason = "it serves the other tests of jobs too")]
mod support;

use std::os::unix::fs::PermissionsExt;

use rankle::{CaseResult, Record, Verdict};
use rstest::rstest;
use support::*;

fn record(result: &CaseResult) -> Record {
    Record::load(result.record.as_ref().unwrap()).unwrap()
}

fn nodes(result: &CaseResult) -> Vec<String> {
    record(result).ranks.into_iter().map(|rank| rank.node.unwrap()).collect()
}

#[rstest]
#[case(MPICH, "")]
#[case(OPENMPI, "")]
#[case(MPICH, "--launcher direct")]
fn each_virtual_host_has_its_own_name_and_shared_memory(#[case] toolchain: &str, #[case] launcher: &str) {
    let script = "uname -n; touch /dev/shm/$RANKLE_RANK; echo /dev/shm/[0-9]";
    let line =
        format!("exec -n 3 --json --toolchain {toolchain} {launcher} --virtual-hosts 2 -- sh -c '{script}'");
    let result = Sandbox::new().rankle(&line).result();
    assert_eq!(nodes(&result), ["host0", "host0", "host1"]);
    assert_eq!(output_of(&result, 2), "host1\n/dev/shm/2\n");
    assert!(!output_of(&result, 0).contains("/dev/shm/2"));
    assert_eq!(result.notes["fabric_bytes"], 0);
}

#[rstest]
#[case(0, "taken\n")]
#[case(1, "free\n")]
fn a_port_is_occupied_on_the_ranks_host_alone(#[case] rank: u32, #[case] seen_by_rank_0: &str) {
    let line = format!("--virtual-hosts 2 --fault rank={rank},port=8899 -- @binds.c 8899");
    assert_eq!(output_of(&Sandbox::new().exec(MPICH, &line), 0), seen_by_rank_0);
}

#[test]
fn a_link_that_carries_too_little_is_never_cut() {
    let result = Sandbox::new().exec(MPICH, "--fault rank=1,cut=1MiB -- @allreduce.c");
    assert_outcome(&result, None, "crossed fabric0 of host1");
    // Three allreduces of 400 bytes, each way.
    assert!((2400..1 << 20).contains(&result.notes["fabric_bytes"].as_u64().unwrap()), "{result}");
}

#[test]
fn virtual_hosts_need_namespaces() {
    let result = Sandbox::new().exec(MPICH, "--namespaces off --fault cut=1MiB -- true");
    assert_eq!(result.verdict, Verdict::Skip);
    assert!(result.reason.contains("needs a network namespace, for virtual hosts"), "{result}");
}

#[test]
fn virtual_devices_do_not_span_hosts() {
    let result = Sandbox::new().exec(MPICH, "--virtual-hosts 2 --device cuda --evidence virtual -- true");
    assert_eq!(result.verdict, Verdict::Skip);
    assert!(result.reason.contains("virtual devices serve only"), "{result}");
}

#[test]
fn hosts_are_never_made_in_the_machines_own_mount_namespace() {
    let out = tempfile::tempdir_in("/dev/shm").unwrap();
    let line =
        format!("exec -n 2 --toolchain {MPICH} --virtual-hosts 2 --out {} -- true", out.path().display());
    let ran = Sandbox::new().rankle(&line);
    assert!(ran.stderr().contains("the job has no mount namespace"), "{}", ran.stderr());
    assert_eq!(ran.status(), 2);
}

/// `rankle exec` through an `srun` that runs `script`, and then has the shim start the ranks here.
fn through_srun(script: &str, line: &str) -> Ran {
    let sandbox = Sandbox::new();
    let start = r#"for rank in 0 1; do SLURMD_NODENAME=n$rank SLURM_PROCID=$rank "${@: -3}" & done; wait"#;
    std::fs::write(sandbox.path("srun"), format!("#!/bin/bash\n{script}\n{start}\n")).unwrap();
    std::fs::set_permissions(sandbox.path("srun"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.rankle(&format!("exec -n 2 --json --toolchain {MPICH} --launcher ./srun --nodes 2 {line}"))
}

#[test]
fn time_in_the_queue_is_not_the_jobs() {
    let result = through_srun("sleep 4", "--timeout 3s -- true").result();
    // It has finished, though it is no MPI program.
    assert_outcome(&result, None, "no MPI call was seen");
    assert_eq!(nodes(&result), ["n0", "n1"]);
}

#[rstest]
#[case(
    "echo 'srun: error: invalid partition'; exit 1",
    "the launcher started no rank: srun: error: invalid partition"
)]
#[case(r#"set -- "${@: -3:2}" /elsewhere"#, "does not see /elsewhere; every node must see --out")]
fn a_job_that_cannot_start_is_a_mistake_in_the_set_up(#[case] script: &str, #[case] message: &str) {
    let ran = through_srun(script, "-- true");
    assert!(ran.stderr().contains(message), "{}", ran.stderr());
    assert_eq!(ran.status(), 2);
}
