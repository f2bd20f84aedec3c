//! `record.json`, and the files beside it.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rankle::{Case, Error, Record, Toolchain, judge};
use rankle_protocol::event::EndedBy;
use rankle_toolchain::Origin;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cases::case;

fn rank() -> impl Strategy<Value = Value> {
    let call = select(&["MPI_Recv", "MPI_Allreduce", "MPI_Finalize", "of_a_later_release"]);
    let exit = (any::<[Option<i32>; 2]>(), select(EndedBy::ALL));
    (call, exit, any::<[bool; 4]>(), any::<(i64, u64)>()).prop_map(
        |(call, ([code, signal], by), [started, inside, polling, exited], (peer, count))| {
            json!({"started": started, "node": "n1", "exit": {"code": code, "signal": signal, "by": by},
                "position": {"call": {"name": call, "arguments": {"peer": peer}}, "inside": inside,
                    "polling": polling, "exited": exited, "collectives": count, "calls": {call: count}}})
        },
    )
}

fn record() -> impl Strategy<Value = Value> {
    let ending = select(&["finished", "hung", "timed_out"]);
    (case(), prop::collection::vec(rank(), 4), ending).prop_map(|(case, mut ranks, ending): (Case, _, _)| {
        ranks.truncate(case.ranks as usize);
        ranks.iter_mut().enumerate().for_each(|(number, rank)| rank["rank"] = number.into());
        json!({"format": 1, "case": case, "toolchain": Toolchain::new("site", Origin::Site), "env": case.env,
            "evidence": "cpu", "namespaces": [], "command": [case.about], "ending": ending, "seconds": 1.5,
            "leftovers": [{"path": "/dev/shm/a", "bytes": 7}, {"path": "/dev/shm/b", "bytes": 9}], "ranks": ranks})
    })
}

fn stored(text: impl AsRef<[u8]>, log: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("record.json"), text).unwrap();
    fs::write(folder.path().join("launcher.log"), log).unwrap();
    for rank in (0..4).map(|rank| folder.path().join(format!("rank-{rank}"))) {
        fs::create_dir(&rank).unwrap();
        ["stdout.log", "stderr.log"].iter().for_each(|name| fs::write(rank.join(name), log).unwrap());
    }
    folder
}

/// The JSON pointers of all the numbers, texts and switches in `value`.
fn leaves(value: &Value, path: String) -> Vec<String> {
    match value {
        Value::Object(object) => {
            object.iter().flat_map(|(key, it)| leaves(it, format!("{path}/{key}"))).collect()
        }
        Value::Array(array) => {
            (0..).zip(array).flat_map(|(at, it)| leaves(it, format!("{path}/{at}"))).collect()
        }
        _ => vec![path],
    }
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn any_record_is_read_as_it_was_written(record in record(), log: Vec<u8>) {
        let read = Record::load(stored(record.to_string(), &log)).unwrap();
        let written = json!(read);
        for leaf in leaves(&record, String::new()) {
            prop_assert_eq!(written.pointer(&leaf), record.pointer(&leaf), "{}", leaf);
        }
        let mut logs = read.ranks.iter().flat_map(|rank| &rank.logs).chain([&read.launcher_log]);
        prop_assert!(logs.all(|read| read.text == String::from_utf8_lossy(&log) && !read.cut));
    }

    #[test]
    fn a_cut_record_is_refused_by_name(record in record(), cut: Index) {
        let bytes = record.to_string().into_bytes();
        let message = Record::load(stored(&bytes[..cut.index(bytes.len())], b"")).unwrap_err().to_string();
        prop_assert!(message.contains("record.json\": EOF while parsing"), "{message}");
    }

    #[test]
    fn a_record_with_any_value_is_refused_or_can_be_judged(
        mut record in record(),
        which: Index,
        value in select(vec![json!(0), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(""), json!(null), json!([])]),
    ) {
        let leaf = which.get(&leaves(&record, String::new())).clone();
        *record.pointer_mut(&leaf).unwrap() = value;
        match Record::load(stored(record.to_string(), b"")) {
            Ok(record) => {
                let result = judge(&record, Some(&record));
                prop_assert_eq!(result.ranks.len(), record.case.ranks as usize);
                prop_assert!(!result.to_string().contains(|it: char| it.is_control() && it != '\n'));
            }
            Err(error) => prop_assert!(matches!(error, Error::Format { .. }), "{leaf}: {error}"),
        }
    }
}
