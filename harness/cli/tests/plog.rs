//! `rankle plog`, as a user calls it.

#[path = "../../stacks/cann/reader/tests/cann/write.rs"]
mod write;

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use rstest::rstest;
use serde_json::{Value, json};
use write::{error, held};

const GIB: u64 = 1 << 30;

fn rankle_plog() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
    command.arg("plog");
    command
}

/// Runs in a folder of logs, with `good.log` as standard input.
fn plog(arguments: &str, stdout: impl Into<Stdio>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let dump = |pid, app| {
        held(pid, 5, "DEV_MEM dev0", ("APP", 33), app) + &held(pid, 5, "DEV_MEM dev0", ("GE", 45), 20 << 20)
    };
    let files = [
        ("good.log", dump(10, GIB)),
        ("bad/run/plog/plog-20_1.log", dump(20, 3 * GIB).replace("free_cnt=12", "free_cnt=2")),
        ("bad/debug/plog/plog-20_1.log", error(20, 4, "runtime result = 207001 \u{9b}2J")),
        ("cut.log", dump(30, GIB)[..230].into()),
        ("untimed.log", error(40, 1, "one") + &error(41, 2, "two").replace("2025-01-31-", "Jan31")),
        ("logs.zip", "PK\x03\x04".into()),
        ("empty.log", String::new()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let stdin = File::open(folder.path().join("good.log")).unwrap();
    rankle_plog()
        .args(arguments.split_whitespace())
        .current_dir(&folder)
        .stdin(stdin)
        .stdout(stdout)
        .output()
        .unwrap()
}

#[rstest]
#[case("", 0, "dev0   DEV_MEM    APP     512 MiB   1 GiB")]
#[case("bad", 0, "a hint, not proof")]
#[case("bad", 0, "First error, at bad/debug/plog/plog-20_1.log:1:")]
#[case("bad", 0, r"207001 \u{9b}2J")]
#[case("bad", 0, "out of memory; result 207001")]
#[case(
    "bad --baseline -",
    0,
    "Suspect: APP on dev0, the application's own memory. Its peak grew by 2 GiB, to 3.0 times"
)]
#[case("good.log --baseline bad", 0, "No peak grew")]
#[case("good.log --baseline empty.log", 0, "the baseline is not measured")]
#[case("good.log --baseline cut.log", 0, "Unreadable record at cut.log:1: it is cut short")]
#[case("good.log --job training", 0, "3 MiB    6.7  far above")]
#[case("good.log --capacity 1044MB", 0, "It fits, with 0 B to spare.")]
#[case("good.log --capacity 1GiB", 1, "It does not fit: the peaks on dev0 add up to 20 MiB too much.")]
#[case("good.log --capacity 0.5G", 1, "Look at APP on dev0, with 1 GiB. That is the application's own")]
#[case("good.log --capacity 1GiB --json", 1, r#""fits":false,"module":"APP""#)]
#[case("bad --capacity 4GB", 0, "The peaks fit, but memory ran out.")]
#[case("empty.log --capacity 4GB", 2, "no statistics of a device's memory")]
#[case("good.log cut.log --capacity 4GB", 2, "not known whether the run fits")]
#[case("good.log cut.log --capacity 1GB", 1, "It does not fit")]
#[case("good.log --capacity 0", 2, "such as 64GiB")]
#[case("untimed.log", 0, "Another may have come first: no time could be read for 1 of 2 errors.")]
#[case("empty.log", 0, "Memory: not measured")]
#[case(".", 0, "Could not read ./logs.zip: it is a zip archive")]
#[case("logs.zip", 2, "unpack it first")]
#[case("good.log missing.log", 2, "\"missing.log\": No such file")]
#[case("- --baseline -", 2, "only once")]
#[case("good.log --job serving", 2, "inference")]
fn exits_and_says(#[case] arguments: &str, #[case] status: i32, #[case] says: &str) {
    let output = plog(arguments, Stdio::piped());
    let text = String::from_utf8(if status == 2 { output.stderr } else { output.stdout }).unwrap();
    assert!(text.contains(says), "{text}");
    assert_eq!(output.status.code(), Some(status));
}

#[test]
fn json_has_the_records_of_the_run_and_then_summaries_without_attr() {
    let output = plog("--json bad cut.log --baseline good.log", Stdio::piped());
    let text = String::from_utf8(output.stdout).unwrap();
    let objects: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let first = json!({"pid": 20, "attr": "DEV_MEM", "dev": 0, "module": "APP", "module_id": 33,
        "current": 3 * GIB / 2, "peak": 3 * GIB, "alloc_cnt": 12, "free_cnt": 2});
    assert_eq!(
        (&objects[0], &objects[1]["module"], text.matches("\"attr\"").count()),
        (&first, &json!("GE"), 2)
    );

    let kinds: Vec<_> = objects[2..].iter().map(|object| object["summary"].as_str().unwrap()).collect();
    assert_eq!(
        kinds.join(" "),
        "process row row device reference change change first_error unreadable totals totals"
    );
    let suspects = objects.iter().filter(|object| object["suspect"] == true);
    assert_eq!(
        suspects.map(|it| json!([it["module"], it["factor"]])).collect::<Value>(),
        json!([["APP", 3.0]])
    );
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let (_, closed) = io::pipe().unwrap();
    let output = plog("good.log --json", closed);
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    assert_eq!(plog("good.log --json", File::create("/dev/full").unwrap()).status.code(), Some(2));
}

#[test]
fn a_line_larger_than_its_memory_streams() {
    let mut child = rankle_plog().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mebibyte = vec![b'x'; 1 << 20];
    (0..80).for_each(|_| stdin.write_all(&mebibyte).unwrap());
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    stdin.write_all(held(1, 0, "HOST_MEM", ("APP", 33), 8).as_bytes()).unwrap();
    drop(stdin);
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(output.contains("1 memory record,"), "{output}");
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 64 << 10, "{peak} KiB");
}
