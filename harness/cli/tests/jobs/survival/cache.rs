//! A cache of the test's own: damaged, contended, and left in mid-build.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use rankle::workload::Program;
use rankle::{Case, Config, Outcome, Payload, PayloadPart, Record, Runner, Toolchain};
use rankle_toolchain::{Cache, Origin};
use rstest::rstest;

use super::*;
use crate::lifetime::{eventually, send};

/// The smallest toolchain.
const SMALL: &str = "memfabric-1.2.1";
const SHIM: &str = "rankle-shim";
const INJECT: &str = "librankle_inject.so";

/// Stands in for cargo, which would take minutes: it delivers the files of the payload that the other tests use.
const CARGO: &str = r#"#!/bin/sh
echo "$@" >>"$SITE/builds"
while [ -e "$SITE/slow" ]; do flock -s "$SITE/slow" sh -c 'touch "$SITE/building"; sleep 1000'; done
mkdir -p ../target/payload && cp -n "$BUILT/rankle-shim" "$BUILT"/librankle_*.so ../target/payload
for driver in cuda=cuda/libcuda.so nvml=cuda/libnvidia-ml.so cudart=cuda-runtime/libcudart.so \
    cudart11=cuda-runtime/libcudart.so.11.0; do
    cp -n "$BUILT/${driver#*=}" "../target/payload/librankle_virtual_${driver%=*}.so"
done
exit 0"#;

struct Site {
    sandbox: Sandbox,
    config: Config,
    /// The payload of the other tests, and the folder of ours in the cache.
    built: PathBuf,
    payload: PathBuf,
}

impl Site {
    /// The cache has the downloads, and of the payload all but the shim.
    fn new() -> Self {
        let (sandbox, mut config) = (Sandbox::new(), Config::load().unwrap());
        let downloads = config.cache.root().join("downloads");
        Payload::new(&config).build(&PayloadPart::all(), &Toolchain::new("none", Origin::System)).unwrap();
        let record = Record::load(sandbox.exec(SMALL, "-- true").record.unwrap()).unwrap();
        let built = Path::new(&record.command[0]).with_file_name("");

        (config.cache, config.offline) = (Cache::new(sandbox.path("the cache's \"é\"")), true);
        (config.out, config.require) = (Some(sandbox.path("out")), vec![]);
        let payload = Payload::new(&config).cache_folder().with_extension("native");
        fs::create_dir_all(&payload).unwrap();
        symlink(downloads, config.cache.root().join("downloads")).unwrap();
        assert!(Command::new("cp").arg("-R").arg(built.join(".")).arg(&payload).status().unwrap().success());
        fs::remove_file(payload.join(SHIM)).unwrap();
        fs::write(sandbox.path("cargo"), CARGO).unwrap();
        fs::set_permissions(sandbox.path("cargo"), fs::Permissions::from_mode(0o755)).unwrap();
        Self { sandbox, config, built, payload }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(line);
        command.env("RANKLE_CACHE", self.config.cache.root()).env("RANKLE_OFFLINE", "1");
        command.env("CARGO", self.sandbox.path("cargo")).env_remove("RANKLE_PAYLOAD");
        command.env("SITE", self.sandbox.path("")).env("BUILT", &self.built);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn job(&self) -> Command {
        self.command(&format!("exec -n 1 --json --toolchain {SMALL} -- true"))
    }

    /// Runs a job, which must be clean, and returns what rankle said besides.
    #[track_caller]
    fn works(&self) -> String {
        let ran = Ran::of(&mut self.job());
        assert_outcome(&ran.result(), Outcome::Clean, "");
        ran.stderr()
    }

    fn builds(&self) -> usize {
        self.packages_built().len()
    }

    /// For each run of cargo, the packages that it was asked for.
    fn packages_built(&self) -> Vec<String> {
        let runs = fs::read_to_string(self.sandbox.path("builds")).unwrap_or_default();
        let packages = runs.lines().filter_map(|run| run.split_once(" -p ")?.1.split_once(" --lib"));
        packages.map(|(packages, _)| packages.replace("-p ", "").replace("rankle-", "")).collect()
    }

    fn library(&self) -> PathBuf {
        rankle_provision::install(SMALL, &self.config).unwrap().find_library("libmf_smem.so").unwrap()
    }
}

fn cut(file: &Path) {
    let file = File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}

fn overwrite(file: &Path) {
    let file = File::options().write(true).open(file).unwrap();
    file.write_all_at(&[0xcc; 4096], file.metadata().unwrap().len() / 2).unwrap();
    // Some file systems keep only seconds.
    file.set_modified(SystemTime::now() + Duration::from_secs(2)).unwrap();
}

fn forbid_running(file: &Path) {
    fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
}

#[rstest]
#[case::cut_library(INJECT, cut)]
#[case::overwritten_shim(SHIM, overwrite)]
#[case::shim_without_its_mode(SHIM, forbid_running)]
fn a_damaged_payload_is_built_again(#[case] name: &str, #[case] damage: fn(&Path)) {
    let site = Site::new();
    site.works();
    damage(&site.payload.join(name));
    let said = site.works();
    assert!(said.contains(&format!("{name}\" is damaged")), "{said}");
    assert!(fs::read(site.payload.join(name)).unwrap() == fs::read(site.built.join(name)).unwrap());
    assert_eq!((site.works().as_str(), site.builds()), ("", 2));
}

#[test]
fn a_job_builds_only_what_it_needs() {
    let site = Site::new();
    fs::remove_dir_all(&site.payload).unwrap();
    site.works();
    let on_cuda = format!("exec -n 1 --json --toolchain {SMALL} --device cuda -- true");
    assert_eq!(Ran::of(site.command(&on_cuda).env("RANKLE_EVIDENCE", "virtual")).results().len(), 1);
    let common = "shim inject libc-hooks";
    assert_eq!(
        site.packages_built(),
        [common, &format!("{common} virtual-cuda virtual-nvml virtual-cudart virtual-cudart11")]
    );
}

#[test]
fn installing_finds_damage_that_left_no_trace() {
    let site = Site::new();
    site.works();
    let shim = site.payload.join(SHIM);
    overwrite(&shim);
    File::open(&shim).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH)).unwrap();
    assert_eq!(Ran::of(&mut site.command(&format!("toolchain install {SMALL}"))).status(), 0);
    assert!(fs::read(shim).unwrap() == fs::read(site.built.join(SHIM)).unwrap());
}

#[test]
fn a_damaged_payload_that_cannot_be_built_is_named() {
    let site = Site::new();
    let prebuilt = site.sandbox.path("prebuilt");
    fs::rename(&site.payload, &prebuilt).unwrap();
    fs::copy(site.built.join(SHIM), prebuilt.join(SHIM)).unwrap();
    cut(&prebuilt.join(INJECT));
    let mut job = site.command(&format!("exec -n 1 --toolchain {SMALL} -- /bin/true"));
    job.env("RANKLE_PAYLOAD", prebuilt).env_remove("CARGO").env("HOME", "/nowhere").env("PATH", "/nowhere");
    assert_refused(&Ran::of(&mut job), &format!("{INJECT}\", which is damaged; unpack or copy it again"));
}

#[test]
fn a_toolchain_that_was_overwritten_is_repaired_and_never_blamed() {
    let site = Site::new();
    site.works();
    let (library, before) = (site.library(), fs::read(site.library()).unwrap());
    overwrite(&library);
    // A test under nextest installs nothing.
    let crashes = Case::new("mine::crashes", Program::new("false")).ranks(1).no_control("it needs none");
    let run = || Runner::new(site.config.clone()).unwrap().run(&crashes, SMALL);
    let error = run().unwrap_err().to_string();
    assert!(error.contains("libmf_smem.so") && error.contains("run `rankle toolchain install"), "{error}");

    assert!(site.works().starts_with(&format!("Repairing {SMALL}")));
    assert!(fs::read(library).unwrap() == before);
    assert_outcome(&run().unwrap(), Outcome::Crash, "exited with 1");
}

#[test]
fn runs_that_meet_on_a_cold_cache_install_and_build_once() {
    let site = Site::new();
    let runs = [(); 3].map(|()| site.job().spawn().unwrap());
    let runs = runs.map(|run| Ran(run.wait_with_output().unwrap()));
    runs.iter().for_each(|ran| assert_outcome(&ran.result(), Outcome::Clean, ""));
    let installers = runs.iter().filter(|ran| ran.stderr().contains("Installing"));
    assert_eq!((installers.count(), site.builds()), (1, 1));
}

#[rstest]
fn a_build_and_the_wait_for_it_end_with_the_harness(#[values("INT", "KILL")] signal: &str) {
    let site = Site::new();
    let slow = File::create(site.sandbox.path("slow")).unwrap();
    let builder = site.job().spawn().unwrap();
    eventually("cargo runs", || site.sandbox.path("building").exists());
    let mut waiter = site.job().spawn().unwrap();
    let mut said = BufReader::new(waiter.stderr.take().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "Waiting for another build of the rank programs");

    for mut harness in [waiter, builder] {
        send(signal, &harness);
        assert_eq!(harness.wait().unwrap().code(), (signal != "KILL").then_some(1));
    }
    eventually("cargo's children are gone", || slow.try_lock().is_ok());
    fs::remove_file(site.sandbox.path("slow")).unwrap();
    site.works();
}
