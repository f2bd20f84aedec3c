//! Creating and opening ledgers.

use std::fs;

use rankle_device_model::{Config, Ledger, Snapshot};

use crate::{Job, alone};

#[test]
fn impossible_devices_are_refused() {
    let _alone = alone();
    let folder = tempfile::tempdir().unwrap();
    for (devices, capacity, reason) in [
        (0, 1, "1 to 128 devices, not 0"),
        (129, 1, "1 to 128 devices, not 129"),
        (1, 0, "capacity must not be 0"),
    ] {
        let config = Config { devices, capacity, ..Config::default() };
        let error = Ledger::create(folder.path(), &config).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_ledger_is_not_overwritten() {
    let _alone = alone();
    let job = Job::new(Config::default());
    let mut rank = job.rank(0);
    rank.allocate(0, 512, 0).unwrap();
    assert!(Ledger::create(job.folder.path(), &Config::default()).is_err());
    assert_eq!(job.ledger.used(0).unwrap(), 512);
}

#[test]
fn damage_is_named() {
    let _alone = alone();
    for (file, contents, reason) in [
        ("device.json", r#"{"format": 2}"#, "it has format 2"),
        ("device.json", "", "EOF"),
        ("ledger", "short", "truncated"),
    ] {
        let job = Job::new(Config::default());
        fs::write(job.folder.path().join(file), contents).unwrap();
        let error = Ledger::open(job.folder.path()).and_then(|ledger| ledger.snapshot());
        let error = error.unwrap_err().to_string();
        assert!(error.contains(file) && error.contains(reason), "{error}");
    }
}

#[test]
fn unsupported_calls_are_listed_once_and_survive_json() {
    let _alone = alone();
    let job = Job::new(Config::default());
    for call in ["launch", "two\nlines", "launch"] {
        job.ledger.note_unsupported(call).unwrap();
    }
    let snapshot = job.ledger.snapshot().unwrap();
    assert_eq!(Vec::from_iter(&snapshot.unsupported), ["launch", "two\\nlines"]);
    let json = serde_json::to_string(&snapshot).unwrap();
    assert_eq!(serde_json::from_str::<Snapshot>(&json).unwrap(), snapshot);
}
