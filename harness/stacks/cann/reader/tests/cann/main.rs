//! Reads the output of Huawei's stack: text that the tests write, and in `samples`, real output.

mod capacity;
mod errors;
mod headers;
mod npu_smi;
mod properties;
mod records;
mod restrictions;
mod samples;
#[path = "../../../../../text/tests/support/save.rs"]
mod save;
mod summary;
mod write;

use rankle_formats::plog::Summary;
use serde_json::{Value, json};

/// The summary of a log, and its memory records as `rankle plog --json` prints them.
fn read(log: impl AsRef<[u8]>) -> (Summary, Vec<Value>) {
    let (mut summary, mut records) = (Summary::default(), Vec::new());
    summary.add_stream("log", log.as_ref(), &mut |record| records.push(json!(record))).unwrap();
    (summary, records)
}

fn unreadable_lines(summary: &Summary) -> Vec<u64> {
    summary.unreadable.iter().map(|record| record.place.line).collect()
}
