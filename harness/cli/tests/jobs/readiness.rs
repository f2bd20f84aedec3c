//! `list` says `ready` only for what can give a verdict, and a run says in few lines why the rest was skipped.

use std::fs;

use rstest::rstest;
use serde_json::Value;

use crate::support::*;

#[rstest]
#[case("rocm::moving_buffers", OPENMPI, "has no rocm support (libuct_rocm.so): build it with --with-rocm")]
#[case("rocm::moving_buffers", MPICH, "has no rocm support")]
#[case("cuda::growing_buffers/fresh_addresses", "openmpi-4.1.1", "has no cuda support")]
#[case("cuda::smcuda_growing_buffers/fresh_addresses", "openmpi-4.1.1", "openmpi-4.1.1: ready")]
#[case("cuda::growing_buffers/fresh_addresses", OPENMPI, ": ready")]
fn a_stack_needs_support_for_the_gpu(#[case] case: &str, #[case] toolchain: &str, #[case] state: &str) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(toolchain);
    let listed = sandbox.rankle(&format!("list --exact {case} --toolchain {toolchain}")).stdout();
    assert!(listed.contains(state), "{listed}");
}

#[rstest]
#[case("there.c", None, None)]
#[case("gone.c", None, Some("there is no program"))]
#[case("there.c", Some(("RANKLE_LAUNCHER", "nowhere")), Some("there is no launcher"))]
#[case("there.c", Some(("PATH", "/nowhere")), Some("needs a compiler: install cc"))]
fn what_would_stop_a_run_is_not_ready(
    #[case] program: &str,
    #[case] variable: Option<(&str, &str)>,
    #[case] reason: Option<&str>,
) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    fs::write(sandbox.path("there.c"), "#include <mpi.h>\n").unwrap();
    fs::write(
        sandbox.path("mine.toml"),
        format!(
            "format = 1\nname = 'mine::a'\nworkload = {{ kind = 'program', path = '{{here}}/{program}' }}\n"
        ),
    )
    .unwrap();
    let mut command = sandbox.command(&format!("list mine:: --cases mine.toml --json --toolchain {MPICH}"));
    let ran = Ran::of(command.envs(variable));
    let listed: Value = serde_json::from_str(&ran.stdout()).unwrap_or_else(|_| panic!("{}", ran.stderr()));
    assert_eq!(listed["runnable"], reason.is_none(), "{listed}");
    assert!(listed["reason"].as_str().unwrap_or_default().contains(reason.unwrap_or_default()), "{listed}");
}

#[test]
fn a_run_gives_each_reason_for_skips_once() {
    let line = "run --exact mpi::short_receive mpi::put_past_window mpi::unmatched_tag --offline";
    let printed = Ran::of(Sandbox::new().command(line).env("RANKLE_CACHE", "empty")).stdout();
    let about_cases = Vec::from_iter(printed.lines().filter(|line| line.contains("mpi::")).map(str::trim));
    let expected = [OPENMPI, MPICH].map(|name| {
        format!(
            "SKIP  3 mpi:: cases on {name}: {name} is not installed; run `rankle toolchain install {name}`"
        )
    });
    assert_eq!(about_cases, expected);
}
