//! Errors that the stack raised: returned from a call, or written to a log.

use std::sync::LazyLock;

use rankle_protocol::event::Event;
use regex::Regex;

use super::{Observations, Outcome, excerpt};
use crate::{Log, Record};

/// Lines that a stack prints only when it gives a call up. Warnings are not among them.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let lines = [
        r"\*\*\* An error occurred in \w+",
        r"Fatal error in (P?MPI|internal)_\w+",
        r"UCX +ERROR ",
        r"(MPI|SHMEM)_INIT (has )?failed",
    ];
    Regex::new(&lines.join("|")).expect("the patterns are valid")
});

pub fn check(record: &Record, seen: &mut Observations) {
    let of_case: Vec<Regex> =
        record.case.error_lines.iter().flat_map(|pattern| Regex::new(pattern)).collect();
    let error_line = |logs: &[Log]| {
        let mut lines = logs.iter().flat_map(|log| log.text.lines());
        lines
            .find(|line| ERROR_LINE.is_match(line) || of_case.iter().any(|it| it.is_match(line)))
            .map(excerpt)
    };
    for rank in record.judged() {
        let number = rank.rank;
        for event in &rank.events {
            if let Event::Error { call, code, class, message } = event {
                let what = class.clone().unwrap_or_else(|| code.to_string());
                let words = message.as_deref().map(excerpt).filter(|words| !words.is_empty());
                let words =
                    words.map(|words| format!(" ({})", words.trim_start_matches(&format!("{what}: "))));
                let text = format!("{call} returned {what} on rank {number}{}", words.unwrap_or_default());
                seen.found(Outcome::Reported, Some(number), text);
            }
        }
        if let Some(line) = error_line(&rank.logs) {
            seen.found(Outcome::Reported, Some(number), format!("rank {number} logged: {line}"));
        }
    }
    if let Some(line) = error_line(std::slice::from_ref(&record.launcher_log)) {
        seen.found(Outcome::Reported, None, format!("the launcher logged: {line}"));
    }
}
