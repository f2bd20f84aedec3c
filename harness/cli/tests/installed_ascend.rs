//! Finding CANN, Ascend SHMEM and MemFabric, in made-up folders that are laid out as their installers do.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};

use rankle::Config;
use rankle_toolchain::{Located, locate};
use rstest::rstest;
use serde_json::Value;
use tempfile::TempDir;

struct Host(TempDir);

impl Host {
    /// With CANN 8.5.0 in `cann`, SHMEM 1.5.1 in `shmem`, and no variable set.
    fn new() -> Self {
        let host = Self(TempDir::new().unwrap());
        for library in ["libascendcl.so", "libhccl.so", "libms_service_profiler.so"] {
            host.file(&format!("cann/ARCH/lib64/{library}"), "");
        }
        symlink(host.path("cann/ARCH/lib64"), host.path("cann/lib64")).unwrap();
        host.file("cann/ARCH/ascend_toolkit_install.info", "innerversion=V100R001C25\nversion=8.5.0\n");
        host.file("cann/set_env.sh", "export ASCEND_HOME_PATH=@/cann");
        host.file("shmem/shmem/lib/libshmem.so", "");
        host.file("shmem/version.info", "    SHMEM Version :  1.5.1\n    CANN Version : 9.0.0\n");
        host
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative.replace("ARCH", &format!("{ARCH}-linux")))
    }

    /// `@/` stands for the host's folder.
    fn expand(&self, text: &str) -> String {
        text.replace("@/", self.path("").to_str().unwrap())
    }

    fn file(&self, relative: &str, content: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), self.expand(content)).unwrap();
    }

    fn rankle(&self, variables: &str, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_clear();
        command.env("HOME", self.0.path()).env("PATH", "/usr/bin:/bin").env("RANKLE_OFFLINE", "1");
        // Without Rust or a payload, no case is ready.
        command.env("CARGO", env!("CARGO"));
        let variables = self.expand(variables);
        command.envs(variables.split(' ').filter_map(|it| it.split_once('='))).output().unwrap()
    }

    /// What `doctor` says of `check`.
    fn doctor(&self, variables: &str, check: &str) -> String {
        let printed = self.rankle(variables, "doctor --json").stdout;
        let checks = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>();
        let found = checks.map(Result::unwrap).find(|it| it["check"] == check);
        found.map_or(String::new(), |it| it["detail"].as_str().unwrap().into())
    }

    /// Huawei's packages in `toolchain`, since the machine may have others.
    fn packages(&self, variables: &str, toolchain: &str) -> String {
        let all = self.doctor(variables, &format!("toolchain {toolchain}")).replace(" (detected)", "");
        let is_huaweis =
            |it: &&str| ["cann ", "aclshmem ", "memfabric "].iter().any(|name| it.starts_with(name));
        Vec::from_iter(all.split(", ").filter(is_huaweis)).join(", ")
    }
}

const SOURCED: &str = "ASCEND_HOME_PATH=@/cann LD_LIBRARY_PATH=@/cann/lib64";

#[rstest]
#[case(SOURCED, "cann 8.5.0")]
#[case("ASCEND_HOME_PATH=@/cann", "cann 8.5.0")]
#[case("ASCEND_HOME_PATH=@/gone ASCEND_TOOLKIT_HOME=@/cann/", "cann 8.5.0")]
#[case("ASCEND_HOME_PATH=@/cann SHMEM_HOME_PATH=@/shmem", "aclshmem 1.5.1, cann 8.5.0")]
#[case("LD_LIBRARY_PATH=@/shmem/shmem/lib/:@/cann/lib64", "aclshmem 1.5.1, cann 8.5.0")]
#[case::the_one_that_loads("ASCEND_HOME_PATH=@/cann LD_LIBRARY_PATH=@/older/lib64", "cann 8.1.RC2")]
#[case("ASCEND_HOME_PATH=@/runtime_only", "cann 9.0.0-beta.1")]
#[case("MEMFABRIC_HYBRID_HOME_PATH=@/package", "memfabric 1.2.0")]
#[case("LD_LIBRARY_PATH=@/wheel/lib", "memfabric 1.3.0")]
#[case("ASCEND_HOME_PATH=@/shmem", "")]
fn system_has_what_the_variables_name(#[case] variables: &str, #[case] expected: &str) {
    let host = Host::new();
    for (file, content) in [
        ("older/lib64/libascendcl.so", ""),
        ("older/version.cfg", "# version: 1.0\r\nruntime_running_version=[7.7.0.3.220:8.1.RC2]\r\n"),
        ("runtime_only/lib64/libascendcl.so", ""),
        ("runtime_only/share/info/runtime/version.info", "\u{feff}Version=9.0.0-beta.1"),
        ("package/ARCH/lib64/libmf_smem.so", ""),
        ("package/version.info", "Version:1.2.0\rKernel:linux\r"),
        ("wheel/lib/libmf_smem.so", ""),
        ("wheel/VERSION", "mf version info:\nmf version: 1.3.0\n"),
    ] {
        host.file(file, content);
    }
    assert_eq!(host.packages(variables, "system"), expected);
}

#[rstest]
#[case("", "script = 'cann/set_env.sh'", "cann 8.5.0")]
#[case::sourced_before(SOURCED, "script = 'cann/set_env.sh'", "cann 8.5.0")]
#[case("", "prefix = 'cann'", "cann 8.5.0")]
#[case(SOURCED, "prefix = 'shmem'", "aclshmem 1.5.1, cann 8.5.0")]
#[case("SHMEM_HOME_PATH=@/shmem", "prefix = 'cann'", "cann 8.5.0")]
#[case(SOURCED, "versions.cann = '8.5.1'", "cann 8.5.1 (declared)")]
fn a_site_needs_no_versions(#[case] variables: &str, #[case] keys: &str, #[case] expected: &str) {
    let host = Host::new();
    host.file("rankle.toml", &format!("[toolchain.mine]\n{keys}"));
    assert_eq!(host.packages(variables, "mine"), expected);
    assert!(
        host.doctor(&format!("{variables} RANKLE_TOOLCHAINS=mine"), "profiler:: cases").ends_with(" ready")
    );
}

#[test]
fn nothing_is_ready_without_rank_programs_or_rust() {
    let detail = Host::new().doctor(&format!("{SOURCED} CARGO=@/gone"), "profiler:: cases");
    assert!(detail.starts_with("0 ready") && detail.contains("install Rust"), "{detail}");
}

const OF_1_0: &str = "aclshmemx_init_attr\0aclshmem_finalize\0";
const OF_1_3: &str = "aclshmemx_init_attr\0aclshmemx_set_rdma_config\0";
const OF_1_5: &str = "aclshmemx_init_attr\0aclshmemx_set_rdma_config\0aclshmemx_finalize\0";
const OF_MASTER: &str = "aclshmemx_finalize\0RDMA MTE staging UB size must be at least \0";

#[rstest]
#[case::the_first_release("1.0.0", "v1.0.0", OF_1_0, "1.0.0")]
#[case::from_an_archive("1.0.0", "", OF_1_0, "1.0")]
#[case::a_tag("1.0.0", "v1.5.1", OF_1_5, "1.5.1")]
#[case::a_later_tag_of_its_series("1.3.0", "v1.3.5", OF_1_3, "1.3.5")]
#[case::a_candidate("1.0.0", "v1.5.0.rc1", OF_1_3, "1.5.0.rc1")]
#[case::no_tag("1.0.0", "master", OF_1_5, "1.5")]
#[case::a_branch_that_has_moved_on("1.0.0", "v1.0.0", OF_1_5, "1.5")]
#[case::the_development_branch("1.0.0", "master", OF_MASTER, "1.5.2")]
#[case::a_number_that_was_kept_up("1.6.0", "unknown", OF_MASTER, "1.6.0")]
#[case::a_tag_alone("1.0.0", "v1.5.0", "", "1.5.0")]
#[case::a_series_alone("1.3.0", "", "", "1.3")]
#[case::a_number_that_says_nothing("1.0.0", "master", "", "")]
fn shmems_release_is_not_taken_from_a_stale_number(
    #[case] number: &str,
    #[case] branch: &str,
    #[case] library: &str,
    #[case] expected: &str,
) {
    let (host, variables) = (Host::new(), "SHMEM_HOME_PATH=@/shmem");
    host.file("shmem/shmem/lib/libshmem.so", library);
    let info =
        format!("\u{feff}  SHMEM Version :  {number}\r\n  Platform : aarch64\r\n  branch : {branch}\r\n");
    host.file("shmem/version.info", &info);
    assert_eq!(host.packages(variables, "system").trim_start_matches("aclshmem "), expected);
    let note = host.doctor(variables, "aclshmem version in system");
    assert_eq!(note.contains("set versions.aclshmem"), expected.split('.').count() < 3, "{note}");
}

#[test]
fn a_cann_of_no_known_version_still_runs() {
    let host = Host::new();
    assert!(
        host.doctor("", "hccl:: cases").contains("HCCL (libhccl.so) was not found in system: install CANN")
    );
    assert_eq!(host.doctor(SOURCED, "cann version in system"), "");
    host.file("cann/ARCH/ascend_toolkit_install.info", "version=\n");
    assert!(host.doctor(SOURCED, "cann version in system").contains("set versions.cann"));
    assert!(host.doctor(SOURCED, "profiler:: cases").ends_with(" ready"));
}

#[test]
fn ranks_get_the_home_and_linked_libraries_are_its_own() {
    let host = Host::new();
    host.file("packages/hccl/libhccl.so", "");
    fs::remove_file(host.path("cann/lib64/libhccl.so")).unwrap();
    symlink(host.path("packages/hccl/libhccl.so"), host.path("cann/lib64/libhccl.so")).unwrap();
    host.file("rankle.toml", "[toolchain.mine]\nprefix = 'cann'");
    let located = locate("mine", &Config::load_from(&host.path(""), |_| None).unwrap()).unwrap();
    let Located::Ready(toolchain) = located else { panic!("{located:?}") };
    assert_eq!(PathBuf::from(&toolchain.env["ASCEND_HOME_PATH"]), host.path("cann"));
    assert!(toolchain.roots.contains(&host.path("packages/hccl")));
}

#[rstest]
#[case(SOURCED, "--device ascend --evidence virtual --fault shm=1MiB")]
#[case("", "--profile")]
fn exec_takes_the_system_for_cann(#[case] variables: &str, #[case] options: &str) {
    // Each is skipped, so that nothing is built.
    let output = Host::new()
        .rankle(&format!("{variables} RANKLE_NAMESPACES=off"), &format!("exec -n 1 {options} true"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(printed.contains(" on system ") || printed.contains("not found in system"), "{printed}");
}
