//! `rankle libcost`, as a user calls it.

#[path = "../../formats/tests/libcost/fatbin.rs"]
mod fatbin;

use std::process::{Command, Output, Stdio};
use std::{fs, io};

use fatbin::{container, cuda_library, plain_cubin};
use rstest::rstest;
use serde_json::{Value, json};

/// Runs in a folder with two builds. On sm_90 `new.so` has 3074 bytes to load, on sm_80 174.
fn libcost(arguments: &str, stdout: impl Into<Stdio>) -> Output {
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
    Command::new(env!("CARGO_BIN_EXE_rankle"))
        .arg("libcost")
        .args(arguments.split(' '))
        .current_dir(&folder)
        .stdout(stdout)
        .output()
        .unwrap()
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
#[case(".", 2, "a folder")]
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
fn a_closed_pipe_leaves_the_verdict() {
    let (_, closed) = io::pipe().unwrap();
    let output = libcost("new.so --budget 1KiB", closed);
    assert_eq!((output.status.code(), output.stderr), (Some(1), vec![]));
}
