//! `rankle doctor` on made-up Ascend hosts, whose `npu-smi` and `lsmem` are scripts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rstest::rstest;
use serde_json::Value;

/// The status and detail of `check`, on a host with 16 NPUs of this name and this memory.
fn doctor(npu: &str, memory: &str, visible: Option<&str>, check: &str) -> Option<(String, String)> {
    let home = tempfile::tempdir().unwrap();
    let chip = |number| {
        format!("| {number}  {npu} | OK | 90.0  40  0 / 0 |\n| 0 | 0000:C1:00.0 | 0  0 / 0  3000 / 65536 |\n")
    };
    for (tool, output) in
        [("npu-smi", String::from_iter((0..16).map(chip))), ("lsmem", format!("{memory} 1G online"))]
    {
        let path = home.path().join(tool);
        fs::write(&path, format!("#!/bin/sh\necho '{output}'\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
    command.args(["doctor", "--json", "--local-mem-size", "2GiB"]).current_dir(&home).env_clear();
    command.env("HOME", home.path()).env("PATH", home.path());
    let output =
        command.envs(visible.map(|visible| ("ASCEND_RT_VISIBLE_DEVICES", visible))).output().unwrap();
    let checks = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let found = checks.map(Result::unwrap).find(|it| it["check"] == check)?;
    Some((found["status"].as_str()?.into(), found["detail"].as_str()?.into()))
}

const LOW_MEMORY: &str = "0x0000000100000000-0x000000063fffffff";

#[rstest]
#[case(None, "note", "0,1,2,3,4,5,6,7 and 8,9,10,11,12,13,14,15; a job that uses MTE must stay in one")]
#[case(Some("8,15"), "ok", "0,1,2,3,4,5,6,7 and 8,")]
#[case(Some("6,7,8"), "problem", "devices 6 and 8 are in different HCCS groups")]
fn a_910b_has_two_groups(#[case] visible: Option<&str>, #[case] status: &str, #[case] detail: &str) {
    let found = doctor("910B3", LOW_MEMORY, visible, "ascend groups").unwrap();
    assert!(found.0 == status && found.1.contains(detail), "{found:?}");
}

#[rstest]
#[case(LOW_MEMORY, "problem", "too little for a local_mem_size of 2 GiB")]
#[case("0x0000029580000000-0x00000295ffffffff", "problem", "room for 0 heaps")]
#[case("0x0000029500000000-0x000002977fffffff", "ok", "8 GiB in the HCCS windows: room for 3 heaps of 2 GiB")]
#[case("no", "note", "not known")]
fn a_910c_needs_memory_in_its_windows(#[case] memory: &str, #[case] status: &str, #[case] detail: &str) {
    let found = doctor("Ascend910", memory, None, "ascend host memory").unwrap();
    assert!(found.0 == status && found.1.contains(detail), "{found:?}");
}

#[test]
fn a_910b_has_no_windows() {
    assert_eq!(doctor("910B3", LOW_MEMORY, None, "ascend host memory"), None);
}
