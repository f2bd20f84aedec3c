//! Faults and leak checks on the virtual GPUs: CUDA under real Open MPI and UCX, and ROCm in C programs.

use rankle::{CaseResult, Evidence, Outcome, Rank, Resource, Verdict};
use rstest::rstest;

use crate::support::*;

const MIB: u64 = 1 << 20;

fn exec(options: &str, how: &str) -> CaseResult {
    let settings = "--device cuda --evidence virtual --env UCX_TLS=sm,self,cuda_copy,cuda_ipc";
    Sandbox::new().exec(CUDA_OPENMPI, &format!("{settings} {options} -- @gpu_messages.c {how}"))
}

fn growing_buffers(toolchain: &str, options: &str) -> CaseResult {
    let line = format!(
        "run cuda::growing_buffers/fresh --evidence virtual --toolchain {toolchain} --json {options}"
    );
    Sandbox::new().rankle(&line).result()
}

#[test]
fn a_leak_says_how_much_how_fast_where_and_who_holds_it() {
    let result = growing_buffers(CUDA_OPENMPI, "");
    assert_outcome(&result, Outcome::Leak, "rank 1 holds 8 freed buffers of rank 0 (72 MiB on device 0)");
    assert_eq!(
        (result.verdict, result.evidence, result.findings.len()),
        (Verdict::Known, Evidence::Virtual, 1)
    );
    let leaks: Vec<_> =
        result.leaks.iter().map(|it| (it.resource, it.rank, it.device, it.per_round, it.total)).collect();
    assert_eq!(leaks, [(Resource::Device, Some(Rank(0)), Some(0), 12 * MIB, 70 * MIB)]);
    assert_eq!(result.device.unwrap().ipc_attaches, 8);
}

#[rstest]
#[case(CUDA_OPENMPI, "UCX_CUDA_IPC_CACHE=n", 2)]
#[case("openmpi-5.0.10+ucx-1.21.0", "UCX_CUDA_IPC_CACHE_MAX_REGIONS=2", 18)]
fn a_cure_passes_and_shows_what_is_held(#[case] toolchain: &str, #[case] setting: &str, #[case] held: u64) {
    let result = growing_buffers(toolchain, &format!("--env {setting}"));
    assert_outcome(&result, Outcome::Clean, &format!("({held} MiB on device 0)"));
    assert_eq!((result.verdict, result.device.unwrap().held_bytes), (Verdict::Pass, held * MIB));
}

#[test]
fn a_limit_that_the_version_lacks_cures_nothing() {
    let result = growing_buffers(CUDA_OPENMPI, "--env UCX_CUDA_IPC_CACHE_MAX_REGIONS=2");
    assert_eq!((result.outcome, result.verdict), (Some(Outcome::Leak), Verdict::Known));
}

#[test]
fn a_run_that_never_takes_the_ipc_path_proves_nothing() {
    assert_outcome(
        &growing_buffers(CUDA_OPENMPI, "--env UCX_TLS=sm,self,cuda_copy"),
        None,
        "IPC path was not taken",
    );
}

#[rstest]
fn a_users_buffers_grow(#[values("linked", "by_name", "proc_address", "runtime")] how: &str) {
    let result = exec("--sample-on MPI_Barrier --watch device --fault call=cuMemAlloc,grow=2MiB", how);
    assert_outcome(&result, Outcome::Leak, "grew by 12 MiB a round");
}

#[rstest]
#[case::untouched("", Outcome::Clean)]
#[case::growing("--fault call=cuMemAlloc,grow=2MiB", Outcome::Clean)]
#[case::moving("--fault call=cuMemAlloc,move", Outcome::Leak)]
#[case::what_we_occupy_is_no_leak("--fault call=cuMemAlloc,move --env UCX_CUDA_IPC_CACHE=n", Outcome::Clean)]
#[case::nor_on_a_shared_device(
    "--fault call=cuMemAlloc,move --env UCX_CUDA_IPC_CACHE=n --devices 1",
    Outcome::Clean
)]
fn where_addresses_are_reused(#[case] options: &str, #[case] outcome: Outcome) {
    assert_outcome(
        &exec(&format!("--reuse-addresses --sample-on MPI_Barrier --watch device {options}"), "linked"),
        outcome,
        "",
    );
}

#[test]
fn random_sizes_follow_their_seed() {
    let held = |seed| {
        let result = exec(
            &format!("--sample-on MPI_Barrier --fault call=cuMemAlloc,random=64MiB,seed={seed}"),
            "linked",
        );
        result.device.unwrap().held_bytes
    };
    assert_eq!(held(1), held(1));
    assert_ne!(held(1), held(2));
}

#[rstest]
#[case::exhausted(
    "rank=1,call=cuMemAlloc,nth=4,exhaust",
    "linked",
    Outcome::Reported,
    "cuMemAlloc returned 2 on rank 1"
)]
#[case::room_to_spare("rank=1,call=cuMemAlloc,nth=4,exhaust=64MiB", "linked", Outcome::Clean, "")]
#[case::refused("rank=1,call=cudaMalloc,nth=3,fail=2", "runtime", Outcome::Clean, "")]
#[case::failed_attach("call=cuIpcOpenMemHandle_v2,nth=2,fail=2", "linked", Outcome::Reported, "")]
#[case::dead_holder(
    "call=cuIpcOpenMemHandle,nth=2,signal_after=KILL",
    "linked",
    Outcome::Reported,
    "launcher"
)]
fn a_driver_call(#[case] fault: &str, #[case] how: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    assert_outcome(&exec(&format!("--fault {fault}"), how), outcome, reason);
}

#[rstest]
#[case("member", Outcome::Leak)]
#[case("outsider", Outcome::Clean)]
fn only_the_jobs_own_use_of_a_device_counts(#[case] who: &str, #[case] outcome: Outcome) {
    let options = "--device cuda --evidence virtual --sample-on MPI_Barrier --watch device";
    let ran = Sandbox::new()
        .rankle(&format!("exec -n 1 --json --toolchain {MPICH} {options} -- @gpu_outsider.c {who}"));
    assert_outcome(&ran.result(), outcome, "");
}

#[rstest]
#[case::on_a_device_that_is_not_current(
    "-- @gpu_alone.c other",
    Some(Outcome::Leak),
    "device 1 of rank 0 grew by 2 MiB"
)]
#[case::none("-- @gpu_alone.c tidy", Some(Outcome::Clean), "")]
#[case::none_of_ours(
    "--reuse-addresses --fault call=cudaMalloc,move -- @gpu_alone.c tidy",
    Some(Outcome::Clean),
    ""
)]
#[case::from_a_pool("-- @gpu_alone.c pool", Some(Outcome::Leak), "device 1 of rank 0 grew by 2 MiB")]
#[case::beyond_the_model("-- @gpu_alone.c pitched", None, "does not support cudaMallocPitch")]
fn a_leak(#[case] line: &str, #[case] outcome: Option<Outcome>, #[case] reason: &str) {
    let options = "--device cuda --evidence virtual --sample-on MPI_Barrier";
    assert_outcome(
        &Sandbox::new().rankle(&format!("exec -n 1 --json --toolchain {MPICH} {options} {line}")).result(),
        outcome,
        reason,
    );
}

#[rstest]
#[case("forgets", Outcome::Corruption)]
#[case("waits", Outcome::Clean)]
fn a_missing_synchronisation_shows(#[case] how: &str, #[case] outcome: Outcome) {
    let options =
        "--device cuda --evidence virtual --env UCX_TLS=sm,self,cuda_copy,cuda_ipc --reject-output stale";
    assert_outcome(
        &Sandbox::new().exec(CUDA_OPENMPI, &format!("{options} -- @gpu_unsynchronized.c {how}")),
        outcome,
        "",
    );
}

#[test]
fn a_cache_that_overshoots_its_limit_fails() {
    let ran = Sandbox::new().rankle(
        "run cuda::ucx_cache_limit/regions --evidence virtual --json --env UCX_CUDA_IPC_CACHE_MAX_REGIONS=3",
    );
    assert_outcome(&ran.result(), Outcome::Clean, "expected at most 18 MiB held");
}

fn on_rocm(ranks: u32, line: &str) -> CaseResult {
    let options = "--device rocm --evidence virtual --sample-on MPI_Barrier --watch device";
    Sandbox::new().rankle(&format!("exec -n {ranks} --json --toolchain {MPICH} {options} {line}")).result()
}

#[rstest]
fn on_rocm_a_peers_open_handles_are_a_leak(#[values("keep", "keep_hsa", "by_name")] how: &str) {
    let result = on_rocm(2, &format!("-- @hip_rounds.c {how}"));
    assert_outcome(&result, Outcome::Leak, "rank 1 holds 8 freed buffers of rank 0 (16 MiB on device 0)");
    assert_eq!((result.evidence, result.device.unwrap().ipc_attaches), (Evidence::Virtual, 8));
}

#[rstest]
#[case::untouched("", "tidy", Outcome::Clean, "")]
#[case::growing("--fault rank=0,call=hipMalloc,grow=2MiB", "keep", Outcome::Leak, "grew by 12 MiB a round")]
#[case::growing_by_name(
    "--fault rank=0,call=hipMalloc,grow=2MiB",
    "by_name",
    Outcome::Leak,
    "grew by 12 MiB a round"
)]
#[case::random("--fault rank=0,call=hipMalloc,random=8MiB,seed=1", "tidy", Outcome::Clean, "")]
#[case::what_we_occupy_is_no_leak(
    "--reuse-addresses --fault rank=0,call=hipMalloc,move",
    "tidy",
    Outcome::Clean,
    ""
)]
#[case::room_to_spare("--fault rank=0,call=hipMalloc,nth=4,exhaust=64MiB", "tidy", Outcome::Clean, "")]
fn on_rocm_a_fault(#[case] options: &str, #[case] how: &str, #[case] outcome: Outcome, #[case] reason: &str) {
    let result = on_rocm(2, &format!("{options} -- @hip_rounds.c {how}"));
    assert_outcome(&result, outcome, reason);
    assert_eq!(result.faults.iter().filter(|fault| fault.fired).count(), options.matches("--fault").count());
}

#[rstest]
#[case::on_a_device_that_is_not_current("other", Some(Outcome::Leak), "device 1 of rank 0 grew by 2 MiB")]
#[case::of_a_member("member", Some(Outcome::Leak), "device 0 of rank 0 grew by 2 MiB")]
#[case::of_an_outsider("outsider", Some(Outcome::Clean), "")]
#[case::beyond_the_model("graph", None, "does not support hipGraphLaunch")]
#[case::after_a_refused_launch("unchecked_graph", None, "does not support hipGraphLaunch")]
fn on_rocm_a_leak(#[case] how: &str, #[case] outcome: Option<Outcome>, #[case] reason: &str) {
    assert_outcome(&on_rocm(1, &format!("-- @hip_alone.c {how}")), outcome, reason);
}

#[rstest]
#[case::exhausted("rank=0,call=hipMalloc,nth=4,exhaust", "hipMalloc returned 2 on rank 0")]
#[case::under_hip(
    "rank=1,call=hsa_amd_ipc_memory_attach,nth=2,fail=4104",
    "hipIpcOpenMemHandle returned 2 on rank 1"
)]
fn on_rocm_a_call_fails(#[case] fault: &str, #[case] reason: &str) {
    let line = format!("--device rocm --evidence virtual --fault {fault} -- @hip_rounds.c tidy");
    assert_outcome(&Sandbox::new().exec(MPICH, &line), Outcome::Reported, reason);
}
