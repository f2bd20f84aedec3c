//! `rankle profiler check` and `rankle exec --profile`, as a user with no CANN calls them.

use std::process::Command;

use rstest::rstest;
use serde_json::{Value, json};

/// Times operators through msPTI for half a minute.
const SHORT_PROFILE: &str = r#"{"enable": 1, "timelimit": 30, "acl_task_time": 2}"#;
/// The domains of the hooks for vLLM v1.
const CURRENT_DOMAINS: &str = r#"{"enable": 1, "domain": "Schedule;Execute;Engine"}"#;
const NO_STEPS: &str = r#"{"enable": 1, "profiler_step_num": 0}"#;

/// Runs beside `profile.json`, and gives the exit status, the standard output and the standard error.
fn rankle(arguments: &str, profile: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("profile.json"), profile).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankle"));
    command.env_clear().env("HOME", folder.path()).current_dir(&folder);
    let output = command.args(arguments.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_short_profile_works_and_gets_the_manuals_cautions() {
    let (status, output, errors) = rankle("profiler check profile.json", SHORT_PROFILE);
    assert_eq!((status, errors.as_str()), (0, ""));
    for text in ["warning: timelimit: the manual advises at least 120", "libmspti.so", "profile.json works"] {
        assert!(output.contains(text), "{output}");
    }
}

#[rstest]
#[case(CURRENT_DOMAINS, 0, "profile.json works, and switches profiling on\n")]
#[case(r#"{"enable": 0}"#, 0, "profile.json works; profiling is off until enable is 1\n")]
#[case(NO_STEPS, 1, "error: profiler_step_num: 0 stops profiling at once")]
#[case("enable = 1", 1, "error: it is not a JSON object")]
fn the_status_says_whether_it_works(#[case] profile: &str, #[case] expected: i32, #[case] start: &str) {
    let (status, output, _) = rankle("profiler check profile.json", profile);
    assert!(status == expected && output.starts_with(start), "{status}: {output}");
}

#[test]
fn a_missing_file_is_a_wrong_call() {
    let (status, _, errors) = rankle("profiler check missing.json", "");
    assert!(status == 2 && errors.contains("cannot read \"missing.json\""), "{status}: {errors}");
}

#[test]
fn json_is_one_object() {
    let (status, output, _) = rankle("profiler check --json profile.json", r#"{"enable": 1, "prof_dir": 5}"#);
    let error = json!({"key": "prof_dir", "reason": "5 is not a string, so the profiler aborts the service"});
    let expected = json!({
        "schema": 1, "file": "profile.json", "works": false, "enabled": true, "errors": [error], "warnings": [],
    });
    assert_eq!((status, serde_json::from_str::<Value>(&output).unwrap()), (1, expected));
}

#[test]
fn exec_reads_the_file_in_the_same_way() {
    let exec = |profile| rankle("exec -n 1 --profile=profile.json -- /bin/true", profile).2;
    for profile in [SHORT_PROFILE, CURRENT_DOMAINS] {
        let warnings =
            |text: String| String::from_iter(text.lines().filter(|line| line.starts_with("warning")));
        assert_eq!(warnings(exec(profile)), warnings(rankle("profiler check profile.json", profile).1));
    }
    assert!(exec(NO_STEPS).contains("cannot use \"profile.json\": profiler_step_num: 0 stops profiling"));
}
