//! The names of images, and each engine's command line for each vendor.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rankle_protocol::device::DeviceKind::{self, Ascend, Cuda, Rocm};
use rankle_protocol::plan::Namespace;
use rankle_protocol::units::Bytes;
use rankle_toolchain::container::Engine::{self, Apptainer, Docker, Podman};
use rankle_toolchain::container::{Container, Host, Image, Run};
use rankle_toolchain::{Config, locate};
use rstest::rstest;
use tempfile::TempDir;

const LIMITS: &str = "Max processes 96000 96000 processes\nMax open files 1024 4096 files\nMax stack size 8192 unlimited bytes\nMax locked memory unlimited unlimited bytes";
const OF_VENDORS: &str = "dev/kfd dev/dri/card0 dev/dri/renderD128 dev/dri/renderD129 dev/davinci2 dev/davinci10 \
    dev/davinci_manager dev/devmm_svm dev/hisi_hdc etc/ascend_install.info usr/local/Ascend/driver/lib64 \
    usr/local/Ascend/driver/version.info usr/local/bin/npu-smi usr/local/dcmi";

/// A machine with 2 GiB and the empty `files`, on which we are user 1000.
fn machine(files: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    let contents = [
        ("proc/self/status", "Uid:\t1\t1000\t1\t1\nGid:\t1\t100\t1\t1"),
        ("proc/self/limits", LIMITS),
        ("proc/sys/kernel/pid_max", "32768\n"),
        ("proc/meminfo", "MemTotal:  2097152 kB"),
    ];
    for (name, text) in contents.into_iter().chain(files.split_whitespace().map(|name| (name, ""))) {
        fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
        fs::write(root.path().join(name), text).unwrap();
    }
    root
}

fn words(run: &Run, engine: Engine, machine: &TempDir) -> Vec<String> {
    let command = run.command(engine, &Host::under(machine.path()), "IMAGE", Path::new("/shim"));
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_str().unwrap().to_owned()).collect()
}

const COMMON: &str = "run --rm --interactive --pull=never --log-driver=none --label=rankle --pids-limit=-1 \
    --cap-add=SYS_PTRACE --security-opt=seccomp=unconfined --security-opt=label=disable --ulimit=nofile=1024:4096 --ulimit=nproc=32768:32768 \
    --ulimit=stack=8192:-1 --ulimit=memlock=-1:-1";
const ISOLATED: &str = "--network=none --hostname=localhost --shm-size=1073741824 --workdir=/job";
const MOUNTS: &str = "--mount=type=bind,source=/job,destination=/job \
    --mount=type=bind,source=/payload,destination=/payload,readonly";

#[rstest]
#[case(Podman, format!("podman {COMMON} --user=0:0 {ISOLATED} {MOUNTS} --entrypoint /shim IMAGE"))]
#[case(Docker, format!("docker {COMMON} --user=1000:100 {ISOLATED} {MOUNTS} --entrypoint /shim IMAGE"))]
#[case(Apptainer, format!("apptainer --silent --nocolor exec --cleanenv --no-eval --no-mount=home,cwd --pwd=/job {MOUNTS} IMAGE /shim"))]
fn a_job_without_real_devices_gets_none(#[case] engine: Engine, #[case] expected: String) {
    let mut run = Run::isolated();
    run.folder = Some("/job".into());
    [("/payload", false), ("/job", true), ("/job/", false)]
        .iter()
        .for_each(|it| run.mount(Path::new(it.0), it.1));
    assert_eq!(words(&run, engine, &machine(OF_VENDORS)).join(" "), expected);
}

const AMD: &str = "--device=/dev/kfd --device=/dev/dri/renderD128 --device=/dev/dri/renderD129";
const NPUS: &str = "--device=/dev/davinci_manager --device=/dev/devmm_svm --device=/dev/hisi_hdc \
    --device=/dev/davinci2 --device=/dev/davinci10";

fn ascend_driver() -> String {
    let paths = OF_VENDORS.split_whitespace().filter(|path| !path.starts_with("dev/"));
    Vec::from_iter(paths.map(|path| format!("--mount=type=bind,source=/{path},destination=/{path},readonly")))
        .join(" ")
}

#[rstest]
#[case(Podman, "--device=")]
#[case(Docker, "--device=")]
#[case(Apptainer, "--bind=")]
fn a_container_sees_no_npu_but_those_that_are_named(#[case] engine: Engine, #[case] option: &str) {
    let mut run = Run::default();
    (run.hardware, run.only_devices) = (Some(Ascend), Some(vec!["/dev/davinci10".into()]));
    let words = words(&run, engine, &machine(OF_VENDORS));
    let nodes = Vec::from_iter(words.iter().filter_map(|word| word.strip_prefix(option)));
    assert_eq!(nodes, ["/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc", "/dev/davinci10"]);
    assert_eq!(words.contains(&"--contain".into()), engine == Apptainer);
}

#[rstest]
#[case(Podman, Cuda, "--device=nvidia.com/gpu=all".into())]
#[case(Docker, Cuda, "--gpus=all".into())]
#[case(Apptainer, Cuda, "--nv".into())]
#[case(Podman, Rocm, format!("{AMD} --group-add=keep-groups"))]
#[case(Docker, Rocm, format!("{AMD} --group-add=GROUP"))]
#[case(Apptainer, Rocm, String::new())]
#[case(Podman, Ascend, format!("{NPUS} --group-add=keep-groups {}", ascend_driver()))]
#[case(Docker, Ascend, format!("{NPUS} --group-add=GROUP {}", ascend_driver()))]
#[case(Apptainer, Ascend, ascend_driver())]
fn a_vendors_devices_add(#[case] engine: Engine, #[case] vendor: DeviceKind, #[case] expected: String) {
    let (machine, mut run) = (machine(OF_VENDORS), Run::default());
    let without = words(&run, engine, &machine);
    run.hardware = Some(vendor);
    let mut added = words(&run, engine, &machine);
    added.retain(|word| !without.contains(word));
    let group = machine.path().join("dev/kfd").metadata().unwrap().gid();
    assert_eq!(added.join(" "), expected.replace("GROUP", &group.to_string()));
}

#[rstest]
#[case::on_hardware(&[Namespace::Mount], None, "--network=host --pid=host --shm-size=1073741824 --")]
#[case::with_namespaces_off(&[], None, "--network=host --pid=host --ipc=host --")]
#[case::with_a_small_shm(&[Namespace::Mount, Namespace::Pid], Some(Bytes(4096)), "--network=host --shm-size=4096 --")]
fn a_job_shares(#[case] own: &[Namespace], #[case] shm: Option<Bytes>, #[case] expected: &str) {
    let mut run = Run::default();
    (run.namespaces, run.shm) = (own.iter().copied().collect(), shm);
    let line = words(&run, Podman, &machine("")).join(" ");
    assert!(line.contains(expected), "{line}");
}

#[test]
fn mixed_cgroups_take_runc_and_a_fabric_comes_with_the_gpus() {
    let mut run = Run::default();
    run.hardware = Some(Cuda);
    let words = words(&run, Podman, &machine("sys/fs/cgroup/unified dev/infiniband/uverbs0"));
    assert_eq!(words[..4], ["podman", "--runtime", "runc", "run"]);
    assert!(words.contains(&"--device=/dev/infiniband/uverbs0".into()), "{words:?}");
}

#[test]
fn a_path_cannot_add_a_field_to_its_mount() {
    let mut run = Run::default();
    run.mount(Path::new(r#"/a,source=/"b"#), true);
    let expected = r#"--mount=type=bind,"source=/a,source=/""b","destination=/a,source=/""b""#;
    assert!(words(&run, Docker, &machine("")).contains(&expected.into()));
}

#[test]
fn an_image_is_built_anew_only_for_arguments_that_its_recipe_has() {
    let mut config = Config::default();
    let name = |toolchain, config: &Config| Image::of(toolchain, config).unwrap().name;
    let before = ["trixie-mpich", "rocm-6.4.3", "cann-9.0.0"].map(|toolchain| name(toolchain, &config));
    assert_eq!(before[0], name("trixie-openmpi", &config));
    assert_ne!(before[1], name("rocm-7.2.4", &config));
    config.containers.base = Some("ours/debian".into());
    config.containers.build_args.insert("CHIP".into(), "a3".into());
    let after = ["trixie-mpich", "rocm-6.4.3", "cann-9.0.0"].map(|toolchain| name(toolchain, &config));
    assert_eq!([0, 1, 2].map(|place| before[place] == after[place]), [false, true, false]);
}

#[rstest]
#[case("image:", "write image:NAME")]
#[case("image:--privileged", "write image:NAME")]
#[case("rocm", r#"as in "rocm-6.4.3""#)]
#[case("cann-9.0 x", r#"as in "cann-9.0.0""#)]
#[case("trixie-mpch", r#"did you mean "trixie-mpich""#)]
#[case("cpu-1.0", "toolchain")]
fn a_wrong_name_gets_advice(#[case] name: &str, #[case] advice: &str) {
    let message = locate(name, &Config::default()).unwrap_err().to_string();
    assert!(message.contains(advice), "{message}");
}

#[test]
fn the_paths_of_a_sites_image_stay_as_they_are_written() {
    let folder = TempDir::new().unwrap();
    let text = "[containers]\nengine = 'docker'\n[toolchain.ours]\nimage = 'ours.sif'\nprefix = 'opt/mpi'";
    fs::write(folder.path().join("rankle.toml"), text).unwrap();
    let config = Config::load_from(folder.path(), |_| None).unwrap();
    assert_eq!(config.containers.engine, Some(Docker));
    assert_eq!(config.sites["ours"].prefix, Some("opt/mpi".into()));
    assert_eq!(Image::of("ours", &config).unwrap().file(), folder.path().join("ours.sif"));
}

#[test]
fn a_build_argument_that_no_recipe_has_is_refused() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rankle.toml"), "[containers]\nbuild_args = { CHPI = 'a3' }").unwrap();
    let message = Config::load_from(folder.path(), |_| None).unwrap_err().to_string();
    assert!(message.contains(r#":2: unknown build argument "CHPI"; did you mean "CHIP""#), "{message}");
}

#[rstest]
#[case::the_root("/", true)]
#[case::data_of_the_system("/usr/share", true)]
#[case::the_jobs_own_shm("/dev/shm/mine", true)]
#[case::above_a_library("/srv", true)]
#[case::beside_a_library("/srv/mine", false)]
#[case::sources("/usr/src/app", false)]
fn a_folder_is_not_mounted_over_the_images_system(#[case] folder: &str, #[case] hides: bool) {
    let image = serde_json::json!({"engine": "podman", "image": "", "digest": "", "id": "", "files": ["/srv/lib/libmpi.so"]});
    assert_eq!(serde_json::from_value::<Container>(image).unwrap().would_hide(Path::new(folder)), hides);
}
