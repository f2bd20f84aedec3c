//! Jobs in container images. `ci/check-containers` runs those that need an engine.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use rankle::{CaseResult, Evidence, Outcome, Record, Verdict};
use rankle_suites::{ROCM_MPICH, ROCM_OPENMPI};
use rankle_toolchain::container::Host;
use rstest::rstest;

use crate::lifetime::{eventually, send};
use crate::support::*;

const CPU_MPICH: &str = "cpu-mpich";

fn without_engines(line: &str) -> Ran {
    Ran(Sandbox::new().command(line).env("PATH", "").env_remove("RANKLE_ENGINE").output().unwrap())
}

#[rstest]
#[case(
    "run rocm::growing_buffers --toolchain trixie-mpich --evidence virtual --json",
    Verdict::Skip,
    "install podman, docker or apptainer"
)]
#[case(
    "run rocm::growing_buffers --toolchain trixie-mpich --evidence virtual --json --engine docker",
    Verdict::Skip,
    "install docker"
)]
#[case(
    "run rocm::growing_buffers --toolchain trixie-mpich --evidence virtual --json --require toolchain",
    Verdict::Fail,
    "install podman"
)]
#[case("run cray:: --evidence virtual --json", Verdict::Skip, "it needs a real rocm device")]
fn what_is_missing_is_named(#[case] line: &str, #[case] verdict: Verdict, #[case] reason: &str) {
    let results = without_engines(line).results();
    assert!(!results.is_empty());
    results.iter().for_each(|it| assert!(it.verdict == verdict && it.reason.contains(reason), "{it}"));
}

#[rstest]
#[case("exec -n 1 --toolchain cpu-mpich -- true", "install podman, docker or apptainer")]
#[case("toolchain install image:ours.sif", "install apptainer")]
#[case("run --engine dokker", r#"did you mean "docker""#)]
fn a_missing_engine_is_an_error_where_nothing_can_be_skipped(#[case] line: &str, #[case] advice: &str) {
    let ran = without_engines(line);
    assert!(ran.status() == 2 && ran.stderr().contains(advice), "{}", ran.stderr());
}

#[test]
#[ignore = "needs a container engine"]
fn a_missing_image_says_how_to_get_it() {
    let (sandbox, toolchain) = (Sandbox::new(), "--toolchain image:localhost/rankle-absent");
    let listed = sandbox.rankle(&format!("list --exact mpi::short_receive {toolchain}")).stdout();
    assert!(listed.contains("run `rankle toolchain install image:localhost/rankle-absent`"), "{listed}");
    let ran = sandbox.rankle(&format!("exec -n 1 --offline {toolchain} -- true"));
    assert!(
        ran.status() == 2 && ran.stderr().contains("run `rankle toolchain install` online"),
        "{}",
        ran.stderr()
    );
}

#[rstest]
#[ignore = "needs a container engine"]
fn ucx_holds_every_buffer_of_a_virtual_amd_gpu(#[values(ROCM_OPENMPI, ROCM_MPICH)] toolchain: &str) {
    let line = format!("run rocm::growing_buffers/fresh --evidence virtual --toolchain {toolchain} --json");
    let result = Sandbox::new().rankle(&line).result();
    assert_outcome(&result, Outcome::Leak, "held by round: 2, 6, 12, 20, 30, 42, 56, 72 MiB");
    assert_eq!(
        (result.verdict, result.evidence, result.findings.len()),
        (Verdict::Known, Evidence::Virtual, 1)
    );

    let cured = Sandbox::new().rankle(&format!("{line} --env UCX_TLS=^rocm_ipc")).result();
    assert_eq!((cured.verdict, cured.outcome), (Verdict::Pass, Some(Outcome::Clean)), "{cured}");
    assert_eq!(cured.device.unwrap().ipc_attaches, 0);
}

#[test]
#[ignore = "needs a container engine"]
fn open_mpis_defaults_never_use_ipc_and_so_prove_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.rankle(&format!("toolchain install {ROCM_OPENMPI}")).status(), 0);
    let catalogue = rankle_suites::catalogue();
    let case = catalogue.iter().find(|case| case.label() == "rocm::growing_buffers/fresh_addresses").unwrap();
    let mut with_defaults =
        rankle::Case::new("mine::defaults", case.workload.clone()).watch(case.watch.clone());
    (with_defaults.faults, with_defaults.device) = (case.faults.clone(), case.device.clone());
    let mut config = rankle::Config::load().unwrap();
    (config.out, config.evidence) = (Some(sandbox.path("out")), Some("virtual".into()));
    let result = rankle::Runner::new(config).unwrap().run(&with_defaults, ROCM_OPENMPI).unwrap();
    assert_outcome(&result, None, "the IPC path was not taken");
    assert!(result.findings.is_empty() && result.ranks.iter().all(|rank| rank.exit == Some(0)), "{result}");
}

#[rstest]
#[ignore = "needs a container engine"]
fn a_c_file_gets_the_verdict_that_it_gets_outside(
    #[values("--fault rank=1,call=MPI_Allreduce,count=-10 -- @allreduce.c", "-- @behaves.c segfault")]
    line: &str,
) {
    let [inside, outside] = [CPU_MPICH, MPICH].map(|toolchain| Sandbox::new().exec(toolchain, line));
    let gist = |it: &CaseResult| (it.outcome, it.verdict, it.faults.clone());
    assert_eq!(gist(&inside), gist(&outside));
    assert_ne!(inside.outcome, Some(Outcome::Clean));
    assert!(!inside.warnings.iter().any(|warning| warning.contains("no part of")), "{inside}");

    let [inside, outside] = [inside, outside].map(|result| Record::load(result.record.unwrap()).unwrap());
    let image = inside.toolchain.container.unwrap();
    assert_eq!(image.digest.strip_prefix("sha256:").map(str::len), Some(64));
    assert!(image.files.is_empty() && outside.toolchain.container.is_none());
}

#[test]
#[ignore = "needs a container engine"]
fn frames_are_named_from_the_images_own_libraries() {
    let result = Sandbox::new().exec(CPU_MPICH, "--patience 1s -- @disagree.c tag");
    let frames = Vec::from_iter(result.ranks.iter().flat_map(|rank| &rank.backtrace));
    assert!(frames.iter().any(|frame| frame.contains("MPI_Wait in libmpi")), "{frames:?}");
    assert!(frames.iter().any(|frame| frame.starts_with("main at ")), "{frames:?}");
}

#[test]
#[ignore = "needs a container engine"]
fn a_hip_program_compiles_against_the_images_headers() {
    let line = "--device rocm --evidence virtual --sample-on MPI_Barrier --watch device -- @hip_messages.c";
    let result = Sandbox::new().exec(ROCM_OPENMPI, line);
    assert_outcome(&result, Outcome::Leak, "rank 1 holds 8 freed buffers of rank 0");
    assert!(output_of(&result, 0).starts_with("gfx90a"));
}

#[test]
#[ignore = "needs a container engine"]
fn a_job_has_the_working_folder_and_its_variables_and_little_else() {
    let sandbox = Sandbox::new();
    let (folder, value) = (sandbox.path(r#"a,b:"c""#), "$(false) `x`,\n'y'");
    fs::create_dir(&folder).unwrap();
    let script = r#"printf "%s|%s|" "$MINE" "$SECRET"; stat -f -c %b /dev/shm; touch made"#;
    let mut rankle = sandbox.command(&format!("exec -n 1 --json --toolchain {CPU_MPICH} --fault shm=8MiB"));
    rankle.arg(format!("--env=MINE={value}")).args(["--", "sh", "-c", script]).env("SECRET", "1");
    let result = Ran(rankle.current_dir(&folder).output().unwrap()).result();
    let blocks =
        output_of(&result, 0).strip_prefix(&format!("{value}||")).unwrap().trim().parse::<u32>().unwrap();
    assert!([4 << 10, 16 << 10, 64 << 10].contains(&((8 << 20) / blocks)) && folder.join("made").exists());

    let ran = sandbox.rankle(&format!("exec -n 1 --toolchain {CPU_MPICH} -- /opt/absent"));
    assert!(ran.status() == 2 && ran.stderr().contains("here or in the image"), "{}", ran.stderr());
}

#[rstest]
#[ignore = "needs a container engine"]
fn no_container_outlives_the_harness(#[values("INT", "KILL")] signal: &str) {
    let sandbox = Sandbox::new();
    let engine = sandbox.exec(CPU_MPICH, "-- true").container.unwrap().engine.name();
    let containers = || {
        // Apptainer keeps no state beyond its processes.
        let mut list = Command::new(if engine == "apptainer" { "true" } else { engine });
        let listed = list.args(["ps", "--all", "--no-trunc", "--format={{.Mounts}}"]).output().unwrap();
        String::from_utf8_lossy(&listed.stdout)
            .matches(sandbox.path("rankle-results").to_str().unwrap())
            .count()
    };
    let rank =
        r#"trap "" INT TERM HUP; setsid flock -s lock sh -c "touch up$RANKLE_RANK; sleep 1000" & wait"#;
    let line = format!("exec -n 2 --toolchain {CPU_MPICH} -- sh -c '{rank}'");
    let mut harness = sandbox.command(&line).stdout(Stdio::null()).spawn().unwrap();
    eventually("both ranks run", || sandbox.path("up0").exists() && sandbox.path("up1").exists());
    assert_eq!(containers(), usize::from(engine != "apptainer"));

    send(signal, &harness);
    assert_eq!(harness.wait().unwrap().code(), (signal != "KILL").then_some(1));
    let is_gone = || containers() == 0 && File::open(sandbox.path("lock")).unwrap().try_lock().is_ok();
    if signal == "KILL" { eventually("the container is gone", is_gone) } else { assert!(is_gone()) }
}

#[test]
#[ignore = "needs a container engine"]
fn links_and_parent_folders_lead_where_they_do_outside() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir bin lib data run; touch data/in; ln -s ../lib/real bin/alias
        printf '#!/bin/sh\nbasename "$0"; ls ../data\n' > lib/real; chmod +x lib/real"#;
    assert!(
        Command::new("sh").args(["-c", script]).current_dir(sandbox.path("")).status().unwrap().success()
    );
    let run = |line: String| {
        Ran(sandbox.command(&line).current_dir(sandbox.path("run")).output().unwrap()).result()
    };
    let options = format!("--json --toolchain {CPU_MPICH} --out ../out");
    assert_eq!(
        output_of(&run(format!("exec -n 1 {options} --mount ../data -- ../bin/alias")), 0),
        "alias\nin\n"
    );
    assert_eq!(run(format!("run --exact mpi::short_receive {options}")).verdict, Verdict::Pass);
}

#[test]
#[ignore = "needs a container engine"]
fn an_interrupt_ends_a_compiler_in_an_image() {
    let sandbox = Sandbox::new();
    assert!(Command::new("mkfifo").arg(sandbox.path("slow.h")).status().unwrap().success());
    fs::write(sandbox.path("slow.c"), "#include \"slow.h\"\n").unwrap();
    let mut harness =
        sandbox.command(&format!("exec -n 1 --toolchain {CPU_MPICH} -- slow.c")).spawn().unwrap();
    // This returns once the compiler has the other end open.
    let mut header = File::options().write(true).open(sandbox.path("slow.h")).unwrap();
    send("INT", &harness);
    assert_eq!(harness.wait().unwrap().code(), Some(1));
    assert_eq!(header.write(b" ").unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[rstest]
#[case::of_open_mpi("/usr/bin/mpirun.openmpi", "openmpi")]
#[case::of_mpich("/usr/bin/mpiexec.hydra", "mpich")]
#[ignore = "needs a container engine"]
fn an_image_needs_no_compiler_wrapper(#[case] launcher: &str, #[case] package: &str) {
    let sandbox = Sandbox::new();
    let cpu = sandbox.exec(CPU_MPICH, "-- true").container.unwrap();
    let (name, steps) = (
        format!("localhost/rankle-test-{package}"),
        format!("rm /usr/bin/mpicc* && ln -sf {launcher} /usr/bin/mpirun"),
    );
    fs::write(sandbox.path("Dockerfile"), format!("FROM {}\nRUN {steps}\nENTRYPOINT [\"false\"]", cpu.image))
        .unwrap();
    let engine = || cpu.engine.command(&Host::here());
    let mut build = engine();
    build.args(["build", "--network=none", "--tag", &name]).args(Host::here().limits()).arg(sandbox.path(""));
    assert!(build.status().unwrap().success());

    let result = sandbox.rankle(&format!("run --exact mpi::short_receive --json --toolchain image:{name}"));
    let compiled = sandbox.rankle(&format!("exec -n 2 --toolchain image:{name} -- @allreduce.c"));
    let listed = sandbox.rankle("toolchain list").stdout();
    assert!(engine().args(["rmi", &name]).status().unwrap().success());
    assert_outcome(&result.result(), Outcome::Reported, "MPI_ERR_TRUNCATE");
    assert_eq!(result.result().packages[0].name, package);
    assert!(
        compiled.status() == 2 && compiled.stderr().contains("install a C compiler"),
        "{}",
        compiled.stderr()
    );
    assert!(listed.contains(&name) && !sandbox.rankle("toolchain list").stdout().contains(&name));
}
