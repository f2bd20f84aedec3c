//! `rankle explain`, as a user calls it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rstest::rstest;
use serde_json::{Value, json};
use tempfile::TempDir;

const CLOSED: &str = "a:1:1 [0] NCCL WARN socketProgress: Connection closed by remote peer b<1>";
const DUPLICATE: &str = "b:2:2 [0] NCCL WARN Duplicate GPU detected : rank 1 and rank 0 \u{9b}2J";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("job/0.log", format!("{CLOSED}\n")),
        ("job/1.log", format!("start\n{DUPLICATE}\n")),
        ("job/notes.md", "Call to bind failed: Address already in use".into()),
        ("job/core", "\x7fELF".into()),
        ("only/train.py", String::new()),
        ("good.log", "a:1:1 [0] NCCL INFO Init COMPLETE\n".into()),
        ("mine.log", "mine: the ring is full\n".into()),
        (
            "mine.toml",
            "name = 'mine'\n[[causes]]\nname = 'full'\nphrases = ['ring is full']\nremedy = 'Wait.'".into(),
        ),
        ("logs.zip", "PK\x03\x04".into()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// The exit status, the output and the standard error, with `job/1.log` as standard input.
fn explain(folder: &Path, arguments: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
    command.arg("explain").args(arguments.split_whitespace()).current_dir(folder);
    let output = command.stdin(File::open(folder.join("job/1.log")).unwrap()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn json_has_the_cause_its_consequence_and_the_totals() {
    let (status, out, errors) = explain(folder().path(), "job --json");
    let objects = Vec::from_iter(out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let remedy = objects[0]["remedy"].as_str().unwrap();
    assert!(remedy.contains("local rank"));
    let expected = [
        json!({"schema": 1, "stack": "nccl", "cause": "duplicate_device", "remedy": remedy, "file": "job/1.log",
            "line": 2, "text": DUPLICATE}),
        json!({"schema": 1, "stack": "nccl", "consequence": "peer_lost", "file": "job/0.log", "line": 1, "text": CLOSED}),
        json!({"schema": 1, "found": 1, "logs": 2, "lines": 3}),
    ];
    assert_eq!((status, objects), (Some(0), expected.into()));
    assert_eq!(
        errors,
        "warning: cannot read \"job/core\": it is a program, library or core dump, not text\n"
    );
}

#[rstest]
#[case("", "first cause  duplicate_device (nccl), at (standard input):2\n")]
#[case("good.log -", r"rank 1 and rank 0 \u{9b}2J")]
#[case("job", "\nconsequence  peer_lost (nccl), at job/0.log:1\nRead 3 lines of 2 logs.\n")]
#[case("job/0.log", "This may follow from a failure that is in another log")]
#[case("job/notes.md", "occupied_port")]
#[case("good.log", "No known cause was found in 1 line of 1 log.\n")]
#[case(
    "mine.log --stack mine.toml",
    "full (mine), at mine.log:1\n  line       mine: the ring is full\n  remedy     Wait."
)]
fn the_terminal_shows(#[case] arguments: &str, #[case] expected: &str) {
    let (status, out, _) = explain(folder().path(), arguments);
    assert!(status == Some(0) && out.contains(expected), "{out}");
}

#[rstest]
#[case("job absent.log", "cannot read \"absent.log\": No such file")]
#[case("good.log logs.zip", "cannot read \"logs.zip\": it is a zip archive; unpack it first")]
#[case("only", "there is no log to read in \"only\"")]
fn bad_input_is_an_error(#[case] arguments: &str, #[case] expected: &str) {
    let (status, out, errors) = explain(folder().path(), arguments);
    assert!(status == Some(2) && out.is_empty() && errors.contains(expected), "{out}{errors}");
}

#[test]
fn reads_an_archive_as_a_folder() {
    let folder = folder();
    assert!(
        Command::new("tar").args(["czf", "job.tgz", "job"]).current_dir(&folder).status().unwrap().success()
    );
    assert!(explain(folder.path(), "job.tgz").1.contains("duplicate_device (nccl), at job.tgz/job/1.log:2"));
}
