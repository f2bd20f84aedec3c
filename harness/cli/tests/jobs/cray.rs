//! Jobs in a batch script on a double of a Cray, behind which the pinned MPICH does the work.

use std::process::Command;

use rankle::{CaseResult, Config, Device, Outcome, Record, Verdict};
use rankle_toolchain::{Located, locate};
use rstest::rstest;
use tempfile::TempDir;

use crate::support::*;

struct Cray {
    sandbox: Sandbox,
    /// Cray's driver does not quote its paths, so this one has no space.
    root: TempDir,
}

impl Cray {
    fn new() -> Self {
        let (sandbox, root) = (Sandbox::new(), TempDir::new().unwrap());
        sandbox.ensure_installed(MPICH);
        let Located::Ready(mpich) = locate(MPICH, &Config::load().unwrap()).unwrap() else { unreachable!() };
        let make = concat!(env!("CARGO_MANIFEST_DIR"), "/../toolchain/tests/data/cray/make-double");
        assert!(
            Command::new("bash").arg(make).arg(root.path()).arg(&mpich.roots[0]).status().unwrap().success()
        );
        Self { sandbox, root }
    }

    /// As the sites' guides advise, the script switches GPU support on.
    fn run(&self, line: &str) -> Ran {
        let script = format!("ip link set lo up; . \"$CRAY/modules.sh\"; {line}");
        let mut shell = self.sandbox.shell_apart(&script);
        shell.envs([
            ("SLURM_JOB_ID", "1"),
            ("SLURMD_NODENAME", "nid001"),
            ("MPICH_GPU_SUPPORT_ENABLED", "1"),
        ]);
        Ran::of(shell.env("CRAY", self.root.path()))
    }
}

fn first_line(result: &CaseResult) -> String {
    output_of(result, 0).lines().next().unwrap_or_default().to_owned()
}

#[test]
fn host_cases_run_side_by_side_on_the_loaded_release_without_a_gtl() {
    let results = Cray::new()
        .run("rankle run --exact mpi::short_receive --toolchain system --repeat 5 -j 5 --json")
        .results();
    assert_eq!(results.len(), 5);
    for result in results {
        assert_eq!(result.verdict, Verdict::Pass, "{result}");
        assert_eq!(first_line(&result), "Cray MPICH 9.0.1, GTL off");
    }
}

#[rstest]
#[case::cured("ipc_off", Some(Outcome::Clean), "")]
#[case::the_double_attaches_nothing("default", None, "the IPC path was not taken")]
fn a_cray_case_gets_the_gtl_of_that_release(
    #[case] variant: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
) {
    let (cray, mut catalogue) = (Cray::new(), rankle_suites::catalogue().into_iter());
    let mut case = catalogue.find(|it| it.name == "cray::growing_buffers" && it.variant == variant).unwrap();
    case.name = "double_of_cray::growing_buffers".into();
    case.device.iter_mut().for_each(|device| device.only = Device::rocm().only);
    case.save(cray.sandbox.path("case.toml")).unwrap();
    let result = cray
        .run("SLURM_GPUS_PER_TASK=1 rankle run double_of_cray --cases case.toml --evidence virtual --json")
        .result();
    assert_outcome(&result, outcome, reason);
    assert_eq!(Record::load(result.record.as_ref().unwrap()).unwrap().ranks[1].visible_devices, None);
    assert_eq!(first_line(&result), "Cray MPICH 9.0.1, GTL 9.0.1");
}

#[test]
fn the_cray_cases_lack_only_a_gpu() {
    for result in Cray::new().run("rankle run cray:: --evidence virtual --json").results() {
        assert_eq!(result.reason, "it needs a real rocm device");
    }
}

#[test]
fn a_users_source_keeps_the_gtl_that_the_driver_links() {
    let result =
        Cray::new().run("rankle exec -n 2 --toolchain system --json \"$FIXTURES/allreduce.c\"").result();
    assert_outcome(&result, Outcome::Clean, "");
    assert_eq!(first_line(&result), "Cray MPICH 9.0.1, GTL 9.0.1");
}

#[test]
fn gpu_support_that_is_asked_for_takes_the_gtl_of_the_accelerators_module() {
    let cray = Cray::new();
    let line =
        "rankle run --exact mpi::short_receive --toolchain system --env MPICH_GPU_SUPPORT_ENABLED=1 --json";
    assert_eq!(first_line(&cray.run(line).result()), "Cray MPICH 9.0.1, GTL 9.0.1");

    let aborted = cray.run(&format!("unset CRAY_ACCEL_TARGET; {line}")).result();
    assert!(aborted.findings.iter().any(|it| it.text.contains("logged: MPICH ERROR [Rank 0]")), "{aborted}");
}

#[rstest]
fn the_modules_stay_out_of_another_mpi(#[values(false, true)] as_folder: bool) {
    let cray = Cray::new();
    let Located::Ready(mpich) = locate(MPICH, &Config::load().unwrap()).unwrap() else { unreachable!() };
    let toolchain = if as_folder { mpich.roots[0].display().to_string() } else { MPICH.into() };
    let result = cray
        .run(&format!("rankle exec -n 2 --toolchain {toolchain} --json \"$FIXTURES/allreduce.c\""))
        .result();
    assert_outcome(&result, Outcome::Clean, "");
    assert!(!output_of(&result, 0).contains("Cray"));
}
