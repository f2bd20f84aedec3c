//! `rankle toolchain`, as a user calls it.

#[path = "../../toolchain/tests/sites/prefix.rs"]
mod prefix;
#[path = "../../provision/tests/install/server.rs"]
mod server;

use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Output};
use std::{env, fs, io};

use rankle_toolchain::packaged::Pin;
use rstest::rstest;
use serde_json::{Value, json};
use server::{send, serve};
use tempfile::TempDir;

/// Pinned on every platform, to packages from conda-forge alone.
const PINNED: &str = "ucx-1.22.0";

/// Runs in `home`, with no variables but `HOME`, `PATH` and those given.
fn toolchain(home: &TempDir, arguments: &str, variables: &[(&str, &str)]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_rankle"))
        .arg("toolchain")
        .args(arguments.split(' '))
        .current_dir(home)
        .env_clear()
        .env("HOME", home.path())
        .env("PATH", env::var_os("PATH").unwrap())
        // So that no mistake here reaches a registry.
        .env("RANKLE_CONDA_MIRROR", home.path())
        .envs(variables.iter().copied())
        .output()
        .unwrap()
}

fn home(config: &str) -> TempDir {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("rankle.toml"), config).unwrap();
    prefix::mpi(&home.path().join("mpi"), prefix::OPEN_MPI);
    home
}

/// Exit status 2, and on standard error nothing but progress and then one message.
#[track_caller]
fn assert_refused(output: Output, says: &str) {
    let text = String::from_utf8(output.stderr).unwrap();
    let messages: Vec<_> = text.lines().skip_while(|line| line.starts_with("Installing ")).collect();
    assert!(matches!(messages[..], [line] if line.starts_with("error: ") && line.contains(says)), "{text}");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]));
}

fn listed(home: &TempDir, name: &str, variables: &[(&str, &str)]) -> Value {
    let output = toolchain(home, "list --json", variables);
    assert!(output.status.success(), "{output:?}");
    let mut rows =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap);
    rows.find(|row| row["toolchain"] == name).unwrap()
}

#[rstest]
#[case::unknown("", "install opnmpi-5.0.11", "did you mean \"openmpi-5.0.11\"?")]
#[case::before_any_download("", "install ucx-1.22.0 sytem", "did you mean \"system\"?")]
#[case::offline_by_flag("", "install --offline ucx-1.22.0", "cannot download ucx-1.22.0 while offline")]
#[case::offline_by_file("[run]\noffline = true", "install mpich-4.1.2", "while offline")]
#[case::absent_site(
    "[toolchain.a]\nprefix = 'gone'",
    "install a",
    "toolchain \"a\" is not available: its prefix"
)]
#[case::payload_among_other_files("", "payload mpi", "it is not empty")]
#[case::payload_in_a_file("", "payload rankle.toml", "Not a directory")]
#[case::payload_offline("", "payload --offline new", "cannot download build-tools while offline")]
#[case::mistake_in_file("[run]\nofline = true", "list", "rankle.toml:2: unknown key \"ofline\"")]
fn a_mistake_gets_one_message(#[case] config: &str, #[case] arguments: &str, #[case] says: &str) {
    assert_refused(toolchain(&home(config), arguments, &[]), says);
}

/// What a mirror does when it is asked for a file of this many bytes.
type Reply = fn(&mut TcpStream, usize) -> io::Result<()>;

#[rstest]
#[case::other_content(|to: &mut _, bytes| send(to, 200, bytes, &vec![0; bytes]), "its SHA-256 is")]
#[case::cut(|to: &mut _, bytes| send(to, 200, bytes, b"PK"), "cut off after 2 bytes")]
#[case::absent(|to: &mut _, _| send(to, 404, 0, b""), "not found")]
#[case::hangs_up(|_: &mut _, _| Ok(()), "cannot download http://127.0.0.1:")]
#[case::not_http(|to: &mut TcpStream, _| to.write_all(b"\x1b[2J\n\n"), "cannot download http://127.0.0.1:")]
fn a_failed_download_gets_one_message(#[case] reply: Reply, #[case] says: &str) {
    let archives = Pin::archives(PINNED).unwrap();
    let mirror = serve(move |path, stream| {
        reply(stream, archives.iter().find(|archive| archive.file == path).unwrap().bytes as usize)
    });
    let home = home("");
    assert_refused(toolchain(&home, &format!("install {PINNED}"), &[("RANKLE_CONDA_MIRROR", &mirror)]), says);
    assert_eq!(fs::read_dir(home.path().join(".cache/rankle/downloads")).unwrap().count(), 0);
    assert_eq!(listed(&home, PINNED, &[])["state"], "not_installed");
}

#[rstest]
#[case::default("", &[], ".cache/rankle")]
#[case::xdg("", &["XDG_CACHE_HOME"], "XDG_CACHE_HOME/rankle")]
#[case::file("run.cache = 'from file'", &["XDG_CACHE_HOME"], "from file")]
#[case::variable("run.cache = 'from file'", &["XDG_CACHE_HOME", "RANKLE_CACHE"], "RANKLE_CACHE")]
fn the_nearest_setting_places_the_cache(#[case] config: &str, #[case] set: &[&str], #[case] cache: &str) {
    let home = home(config);
    let folders: Vec<_> = set.iter().map(|name| format!("{}/{name}", home.path().display())).collect();
    let variables: Vec<_> = set.iter().copied().zip(folders.iter().map(String::as_str)).collect();
    assert_refused(toolchain(&home, &format!("install {PINNED}"), &variables), "not found");
    assert!(home.path().join(cache).join("downloads").is_dir());
}

#[test]
fn list_shows_every_origin_and_writes_nothing() {
    let home = home("[toolchain.mine]\nprefix = 'mpi'\n[toolchain.theirs]\nprefix = 'gone'");
    let text = String::from_utf8(toolchain(&home, "list", &[]).stdout).unwrap();
    let rows: Vec<_> = text.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for start in [
        "ucx-1.22.0 pinned not installed ucx 1.22.0 (conda-forge)",
        "system system ",
        "mine site ready openmpi 4.1.7 (detected)",
        "theirs site unavailable its prefix",
    ] {
        assert!(rows.iter().any(|row| row.starts_with(start)), "{start:?} is not in\n{text}");
    }
    assert!(!home.path().join(".cache").exists());
}

#[test]
fn system_is_the_mpi_on_the_path() {
    let home = home("");
    let row = listed(&home, "system", &[("PATH", home.path().join("mpi/bin").to_str().unwrap())]);
    let mpi = &row["packages"][0];
    assert_eq!(json!([row["state"], mpi["name"], mpi["version"]]), json!(["ready", "openmpi", "4.1.7"]));

    // The machine may still have NCCL.
    let row = listed(&home, "system", &[("PATH", "/nonexistent")]);
    let reason = row["reason"].as_str().unwrap_or_default();
    assert!(reason.starts_with("found no mpicc") || row["packages"][0]["name"] == "nccl", "{row}");
}
