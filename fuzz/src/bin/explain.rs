//! Any bytes as a job's log: explained, and printed.

#![no_main]

#[path = "../../../harness/text/tests/support/save.rs"]
mod save;

use std::sync::LazyLock;

use rankle::Stack;
use rankle_explain::{Logs, Tables};
use rankle_fuzz::{check_json, check_text, sow};

fn seeds() -> Vec<Vec<u8>> {
    let stamps = ["2026-03-02-08:00:01.000.100", "[E302 08:00:01.5", "[1772438401.000100]", "NCCL INFO"];
    let phrases = Stack::built_in().iter().flat_map(|stack| &stack.causes).map(|cause| &cause.phrases[0]);
    let lines =
        phrases.zip(stamps.iter().cycle()).map(|(phrase, stamp)| format!("{stamp} {phrase}\n").into_bytes());
    let saved = save::saved_forms("UCX  ERROR unknown\nDuplicate GPU detected\n");
    lines.chain(saved.into_iter().map(|(_, bytes)| bytes)).collect()
}

/// Blanks that take a log up to where the search of the first block ends, less a few lines.
const LEAD: usize = (258 << 10) - 300;

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |log: &[u8]| {
    static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables::new(Stack::built_in()));
    let mut logs = Logs::new(&TABLES).with_error_line();
    // What was read before a damaged archive ended is still reported.
    let _ = logs.add("log", log);
    if log.len().is_multiple_of(64) {
        let _ = logs.add("long", &[&vec![b' '; LEAD], log, &vec![b' '; 64 << 10]].concat()[..]);
    }
    let explanation = logs.explain();
    assert!(explanation.causes.iter().all(|cause| (1..=explanation.lines).contains(&cause.quote.line)));
    check_text(|out| explanation.write_text(out));
    check_json(|out| explanation.write_json(out));
});
