//! Real output, each file compared with the model-labelled `.expected.json` beside it.
//!
//! Others published these files, so they are not in the repository; `RANKLE_SAMPLES` names their folder.

use std::path::PathBuf;
use std::{env, fs};

use rankle_formats::diagnosis::Diagnosis;
use rankle_formats::errmsg;
use rankle_formats::npu_smi::Info;
use rankle_formats::plog::{Summary, headers};
use rankle_text::input;
use serde_json::{Value, json};

use crate::save::saved_forms;
use crate::{read, unreadable_lines};

fn folder(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("RANKLE_SAMPLES").expect("RANKLE_SAMPLES names the folder of samples"))
        .join(name)
}

/// Compares every label of every sample, saved in every way, with what `reader` makes of it.
fn check(name: &str, reader: impl Fn(&[u8]) -> Value) {
    let paths = fs::read_dir(folder(name)).unwrap().map(|entry| entry.unwrap().path());
    let samples: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it != "json")).collect();
    assert!(!samples.is_empty());
    for path in samples {
        let labels: Value =
            serde_json::from_slice(&fs::read(path.with_extension("expected.json")).unwrap()).unwrap();
        for (how, bytes) in saved_forms(&fs::read_to_string(&path).unwrap()) {
            let found = reader(&bytes);
            for (key, label) in labels.as_object().unwrap() {
                assert_eq!(found.get(key), Some(&in_our_words(key, label)), "{key} of {path:?}, {how}");
            }
            for list in ["malformed_lines", "processes"].into_iter().filter(|list| labels.get(list).is_none())
            {
                assert!(found.get(list).is_none_or(|found| *found == json!([])), "{list} of {path:?}, {how}");
            }
        }
    }
}

/// The labels describe faults in free words.
fn in_our_words(key: &str, label: &Value) -> Value {
    if key != "fault" {
        return label.clone();
    }
    let cause = |words: &str| match words {
        "device out of memory" => "out_of_memory".into(),
        "bad environment value" => "bad_environment".into(),
        words => words.to_lowercase().replace('-', "").replace(' ', "_"),
    };
    label.as_str().iter().flat_map(|words| words.split(", then ")).map(cause).collect::<Vec<String>>().into()
}

fn decoded(bytes: &[u8]) -> String {
    input::read(bytes, 1 << 20).unwrap()
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok()
}

/// The facts of all processes, each from the first that has it.
fn facts<'a>(diagnoses: impl IntoIterator<Item = &'a Diagnosis>) -> Value {
    let mut facts = json!({"fault": []});
    for diagnosis in diagnoses {
        let mut own = json!(diagnosis);
        own["fault"] = json!(diagnosis.causes);
        own["ret"] = json!(diagnosis.results.first());
        own["then_ret"] = json!(diagnosis.results.get(1));
        for mismatch in &diagnosis.mismatches {
            if let Some((local, remote)) = number(&mismatch.local).zip(number(&mismatch.remote)) {
                own["params"][&mismatch.parameter] = json!([local, remote]);
                (own["parameter"], own["local"], own["remote"]) =
                    (json!(mismatch.parameter), json!(local), json!(remote));
            }
        }
        for (key, value) in own.as_object().unwrap() {
            if facts[key].is_null() || facts[key] == json!([]) {
                facts[key] = value.clone();
            }
        }
    }
    facts
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_plog() {
    check("plog", |bytes| {
        let ((summary, records), text) = (read(bytes), decoded(bytes));
        let errors: Vec<_> = headers(&text).filter(|header| header.level == "ERROR").collect();
        assert_eq!(summary.counts.errors, errors.len() as u64);
        assert_eq!(summary.first_error.as_ref().map(|it| it.time), errors.iter().map(|it| it.time).min());

        let mut found = facts(summary.processes().filter_map(|it| Some(&it.chain.as_ref()?.diagnosis)));
        found["mem"] = records.into();
        found["malformed_lines"] = unreadable_lines(&summary).into();
        found["headers"] = (headers(&text))
            .map(|it| {
                let process = String::from_utf8_lossy(it.process);
                json!({"level": it.level, "module": it.module, "pid": it.pid, "process": process, "time": it.time})
            })
            .collect();
        found
    });
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_plog_comparison_names_app_ten_times_larger() {
    let summary = |name| Summary::of(folder("plog").join(name)).unwrap();
    let (good, bad) = (summary("02-docs800-good-run.log"), summary("03-docs800-bad-run.log"));
    let changes: Vec<_> =
        bad.compare(&good).unwrap().iter().map(|it| (it.module, it.grew(), it.factor())).collect();
    assert_eq!(changes, [("APP", true, Some(10.0)), ("RUNTIME", false, Some(1.0))]);
    assert!(!good.compare(&bad).unwrap()[0].grew());
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_errmsg() {
    check("errmsg", |bytes| {
        let [message] = &errmsg::messages(&decoded(bytes))[..] else { panic!("not one message") };
        assert_eq!(read(bytes).0.messages.iter().map(|(_, found)| found).collect::<Vec<_>>(), [message]);
        let mut found = facts([&message.diagnosis]);
        (found["code"], found["pid"]) = (json!(message.code), json!(message.pid));
        found
    });
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_npu_smi() {
    check("npu-smi", |bytes| {
        let info: Info = decoded(bytes).parse().unwrap();
        let chips = info.chips.iter().map(|it| json!([it.npu, it.chip, it.used.0 >> 20, it.total.0 >> 20]));
        let processes =
            info.processes.iter().map(|it| json!([it.npu, it.chip, it.pid, it.name, it.used.0 >> 20]));
        json!({"chips": chips.collect::<Value>(), "processes": processes.collect::<Value>()})
    });
}
