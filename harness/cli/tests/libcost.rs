//! `rankle libcost`, as a user calls it.

#[path = "../../stacks/libcost/reader/tests/libcost/fatbin.rs"]
mod fatbin;

use std::process::{Command, Output, Stdio};
use std::{fs, io};

use fatbin::{container, cuda_library, plain_cubin};
use rstest::rstest;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder with two builds. On sm_90 `old.so` has 1074 bytes to load and `new.so` 3074, on sm_80 both 174.
fn builds() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let build = |kernels| {
        let cubins = [plain_cubin(80, &[("fill", 100)]), plain_cubin(90, kernels)];
        cuda_library(&[container(&cubins)])
    };
    let old = build(&[("_Z3sumIfEvv", 1000)]);
    let new = build(&[("_Z3sumIfEvv", 1000), ("_Z3sumIiEvv", 2000)]);
    for (name, bytes) in [("old.so", &old[..]), ("new.so", &new), ("cut.so", &new[..900])] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    for (name, bytes) in [("site/libold.so", old), ("site/libnew.so", new), ("docs/a.txt", vec![])] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn libcost_in(folder: &TempDir, arguments: &str, stdout: impl Into<Stdio>) -> Output {
    Command::new(env!("CARGO_BIN_EXE_rankle"))
        .arg("libcost")
        .args(arguments.split(' '))
        .current_dir(folder)
        .stdout(stdout)
        .output()
        .unwrap()
}

fn libcost(arguments: &str, stdout: impl Into<Stdio>) -> Output {
    libcost_in(&builds(), arguments, stdout)
}

#[rstest]
#[case("new.so", 0, "It is a lower bound")]
#[case("new.so --budget 3074", 0, "within the budget")]
#[case("new.so --budget 3073", 1, "Over the budget of 3.0 KiB: sm_90")]
#[case("new.so --budget 1KiB --arch sm_86", 0, "loads sm_80")]
#[case("new.so --baseline old.so", 0, "+2.0 KiB  2.9 KiB  sum<...>")]
#[case("new.so --arch sm_70", 2, "the library has sm_80, sm_90")]
#[case("new.so --budget lots", 2, "is not a size")]
#[case("new.so --baseline cut.so", 2, "\"cut.so\": the file is truncated")]
#[case("missing.so", 2, "No such file")]
#[case(".", 2, "cut.so\": the file is truncated")]
#[case("docs", 2, "no device code")]
#[case("/dev/null", 2, "a pipe or a device")]
#[case("site", 0, "libnew.so")]
#[case("site --baseline new.so --budget +1KiB", 1, "Over the budget of +1 KiB: sm_90")]
#[case("new.so --baseline old.so --budget +187%", 0, "+186.2%")]
#[case("new.so --budget +5%", 2, "add --baseline")]
#[case("new.so --baseline old.so --budget 5%", 2, "+5%")]
#[case("new.so --by kernel --match int", 0, "2.0 KiB        1          1  sum<int>")]
#[case("new.so --match absent", 0, "Functions that match 'absent' on sm_90: 0")]
#[case("new.so --match (", 2, "unclosed group")]
#[case("new.so --by size", 2, "family, kernel, module, namespace")]
fn exits_and_says(#[case] arguments: &str, #[case] status: i32, #[case] says: &str) {
    let output = libcost(arguments, Stdio::piped());
    let text = if status == 2 { output.stderr } else { output.stdout };
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains(says), "{text}");
    assert_eq!(output.status.code(), Some(status));
}

#[test]
fn json_has_one_object_per_architecture() {
    let output = libcost("new.so --json --baseline old.so --budget 1KiB", Stdio::piped());
    let rows: Vec<_> = (String::from_utf8(output.stdout).unwrap().lines())
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .map(|row| {
            let before = &row["baseline"]["kernels"];
            json!([row["arch"], row["kernels"], row["text_bytes"], before, row["over_budget"]])
        })
        .collect();
    assert_eq!(rows, [json!(["sm_80", 1, 150, 1, false]), json!(["sm_90", 2, 3050, 1, true])]);
}

#[test]
fn a_name_matches_with_the_remark_that_the_table_adds() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
    let folder = builds();
    command.args(["libcost", "new.so", "--match", "sum<...> (via Reduce and 3 more)"]).current_dir(&folder);
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.contains("on sm_90: 2"), "{printed}");
}

#[test]
fn a_folder_that_adds_nothing_is_named() {
    let said = |arguments| String::from_utf8(libcost(arguments, Stdio::piped()).stderr).unwrap();
    assert!(said("new.so site").contains("nothing in \"site\" counts"));
    assert_eq!(said("site") + &said("new.so old.so"), "");
}

#[test]
fn a_closed_pipe_leaves_the_verdict() {
    let (_, closed) = io::pipe().unwrap();
    let output = libcost("new.so --budget 1KiB", closed);
    assert_eq!((output.status.code(), output.stderr), (Some(1), vec![]));
}

#[test]
fn saved_json_is_as_good_a_baseline_as_the_build() {
    let folder = builds();
    libcost_in(&folder, "old.so --json", fs::File::create(folder.path().join("saved")).unwrap());
    let [saved, built] = ["saved", "old.so"]
        .map(|it| libcost_in(&folder, &format!("new.so --budget +5% --baseline {it}"), Stdio::piped()));
    assert_eq!(saved.status.code(), Some(1));
    assert_eq!(saved, built);
}

#[test]
fn a_terminal_shows_progress() {
    let folder = builds();
    let output = Command::new("script")
        .args(["--quiet", "--return", "--command", r#""$RANKLE" libcost new.so --json >report"#, "/dev/null"])
        .envs([("RANKLE", env!("CARGO_BIN_EXE_rankle")), ("TERM", "xterm"), ("SHELL", "/bin/sh")])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("Reading ["), "{output:?}");
    assert!(fs::read_to_string(folder.path().join("report")).unwrap().starts_with('{'));
}
