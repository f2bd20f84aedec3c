//! Files that earlier releases wrote. Every later one must open them whole, so they are never regenerated.

use std::path::PathBuf;

use rankle::{Case, CaseResult, Config, Outcome, Record, judge};
use rankle_bundle::Bundle;
use serde_json::Value;

fn stored(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

/// Whether `now` has every key and value of `then`.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn records_and_results_lose_nothing_and_are_judged_as_they_were() {
    let results = std::fs::read_to_string(stored("run-1/results.jsonl")).unwrap();
    assert_eq!(results.lines().count(), 3);
    for line in results.lines() {
        let then: CaseResult = serde_json::from_str(line).unwrap();
        assert!(keeps(&serde_json::to_value(&then).unwrap(), &serde_json::from_str(line).unwrap()), "{line}");

        let within = then.record.as_ref().unwrap().strip_prefix("/home/user/bug/run").unwrap();
        let record = Record::load(stored("run-1").join(within)).unwrap();
        let text = std::fs::read_to_string(record.folder.join("record.json")).unwrap();
        assert!(
            keeps(&serde_json::to_value(&record).unwrap(), &serde_json::from_str(&text).unwrap()),
            "{text}"
        );

        let now = judge(&record, record.load_control().unwrap().as_ref());
        assert_eq!((now.outcome, now.verdict, &now.leaks), (then.outcome, then.verdict, &then.leaks));
        let is_found = |old: &rankle::Finding| {
            now.findings
                .iter()
                .any(|new| (new.outcome, new.rank, &new.text) == (old.outcome, old.rank, &old.text))
        };
        assert!(then.findings.iter().all(is_found), "\n{now}");
        assert_eq!(then.findings_in_reason().count(), then.findings.len().min(1));
        assert!(then.findings_in_reason().all(|finding| then.reason.contains(&finding.text)), "\n{then}");
        let bundle = Bundle::of(&record, &[], &Config::default()).unwrap();
        assert_eq!(bundle.manifest.outcome, then.outcome);
    }
}

#[test]
fn a_case_loses_nothing() {
    let as_json = |text: &str| toml::from_str::<Value>(text).unwrap();
    let (case, text) = (Case::load(stored("case-1.toml")).unwrap(), include_str!("case-1.toml"));
    assert!(keeps(&as_json(&case.to_toml().unwrap()), &as_json(text)), "{}", case.to_toml().unwrap());
}

#[test]
fn a_bundle_opens_whole() {
    let bundle = Bundle::read(std::fs::File::open(stored("bundle-1.tar.gz")).unwrap()).unwrap();
    assert!(bundle.manifest.pins.iter().any(|pin| pin.name == "mpich" && pin.build == "h76636b3_0"));
    assert_eq!(bundle.manifest.given.env["UCX_TLS"], "sm,self");

    let folder = tempfile::tempdir().unwrap();
    bundle.unpack(folder.path()).unwrap();
    let rankle::workload::Workload::Program(program) =
        Case::load(folder.path().join("case.toml")).unwrap().workload
    else {
        panic!("the case has no program");
    };
    assert!(std::fs::read_to_string(program.path).unwrap().contains("MPI_Recv"));
    assert_eq!(
        judge(&Record::load(folder.path().join("record")).unwrap(), None).outcome,
        Some(Outcome::Hang)
    );
}

#[test]
fn nights_are_part_of_a_history() {
    let rankle = |command: &str, folder: &str, expectations: PathBuf| {
        let mut rankle = std::process::Command::new(env!("CARGO_BIN_EXE_rankle"));
        rankle
            .args([command, "--json"])
            .arg(stored(folder))
            .env("RANKLE_EXPECTATIONS", expectations)
            .output()
            .unwrap()
    };
    let [first, second] = ["2026-12-29T213238Z", "2026-12-29T213243Z"];
    let state: Value =
        serde_json::from_slice(&rankle("history", "nights-1", "/dev/null".into()).stdout).unwrap();
    let expected = serde_json::json!({"case": "ucx::same_process_fragments", "variant": "default",
        "toolchain": "ucx-1.21.0", "outcome": "leak", "verdict": "known", "since": second, "last_good": first,
        "versions": [{"name": "ucx", "from": "1.20.1", "to": "1.21.0"}]});
    assert!(keeps(&state, &expected), "{state}");
    let status = |expectations| rankle("report", &format!("nights-1/{second}"), expectations).status.code();
    assert_eq!(["/dev/null".into(), stored("expectations-1.toml")].map(status), [Some(1), Some(0)]);
}
