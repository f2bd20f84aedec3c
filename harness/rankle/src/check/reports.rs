//! Errors that the stack raised: returned from a call, or written to a log.

use std::borrow::Cow;
use std::sync::LazyLock;

use rankle_protocol::call::Kind;
use rankle_protocol::event::Event;
use regex::Regex;

use super::{Finding, FindingKind, Observations, deaths};
use crate::text::excerpt;
use crate::{Call, Log, RankRecord, Record};

/// What a stack prints as it ends the job.
const FATAL: &str = r"\*\*\* An error occurred in \w+|Fatal error in (P?MPI|internal)_\w+";
/// What it prints for an abort, be that its own or the program's.
const ABORT: &str = r"^Abort\(\d+\)|(MPI|SHMEM)_ABORT was invoked";
/// What it prints as it gives a call up. Warnings are not among these.
const FAILED: &str = r"UCX +ERROR |(MPI|SHMEM)_INIT (has )?failed";

static FATAL_LINE: LazyLock<Regex> = LazyLock::new(|| any_of(&[FATAL, ABORT]));
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| any_of(&[FATAL, ABORT, FAILED]));

fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
}

/// Whether the rank was in a call in which the stack had already announced the end of the job.
pub fn was_aborting(rank: &RankRecord) -> bool {
    rank.position.inside
        && rank.logs.iter().flat_map(|log| log.text.lines()).any(|line| FATAL_LINE.is_match(line))
}

/// MPICH gives a class on the first line, and the cause on the last.
fn gist(message: &str) -> String {
    let last = message.trim().lines().next_back().unwrap_or_default();
    match message.split_once(", error stack:") {
        Some((class, _)) => {
            excerpt(&format!("{}: {}", class.trim(), last.split_once(": ").map_or(last, |it| it.1)))
        }
        None => excerpt(message),
    }
}

/// The patterns of the lines that count as the stack's report in this job.
pub fn signs(record: &Record) -> Vec<Cow<'static, Regex>> {
    let own = record.case.error_lines.iter().flat_map(|pattern| Regex::new(pattern)).map(Cow::Owned);
    // Borrowed, since a clone would build its automaton anew for each record.
    own.chain((!deaths::program_aborted(record)).then(|| Cow::Borrowed(&*ERROR_LINE))).collect()
}

pub fn check(record: &Record, seen: &mut Observations) {
    let (signs, aborted) = (signs(record), deaths::program_aborted(record));
    let error_line = |logs: &[Log]| {
        let mut lines = logs.iter().flat_map(|log| log.text.lines());
        lines.find(|line| signs.iter().any(|it| it.is_match(line))).map(excerpt)
    };
    for rank in record.judged() {
        let number = rank.rank;
        for event in &rank.events {
            if let Event::Error { call, code, class, message } = event
                && !(aborted && call.parse::<Call>().is_ok_and(|call| call.kind() == Kind::Finish))
            {
                let what = class.clone().unwrap_or_else(|| code.to_string());
                let words = message.as_deref().map(gist).filter(|words| !words.is_empty());
                let words =
                    words.map(|words| format!(" ({})", words.trim_start_matches(&format!("{what}: "))));
                let text = format!("{call} returned {what} on rank {number}{}", words.unwrap_or_default());
                seen.add(Finding {
                    call: Some(call.clone()),
                    ..Finding::new(FindingKind::ReturnedError, Some(number), text)
                });
            }
        }
        if let Some(line) = error_line(&rank.logs) {
            let text = format!("rank {number} logged: {line}");
            seen.add(Finding {
                line: Some(line),
                ..Finding::new(FindingKind::LoggedError, Some(number), text)
            });
        }
    }
    if let Some(line) = error_line(std::slice::from_ref(&record.launcher_log)) {
        let text = format!("the launcher logged: {line}");
        seen.add(Finding { line: Some(line), ..Finding::new(FindingKind::LoggedError, None, text) });
    }
}
