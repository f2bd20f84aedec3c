//! What a result says about the wrapper that the ranks ran under.

mod complaints;

use serde::{Deserialize, Serialize};

pub(crate) use self::complaints::Complaint;
use crate::check::wrapper::worst_first;
use crate::privacy::Mask;
use crate::ranks::{by_value, named};
use crate::{Log, RankRecord, Record, shape};

const MOST_REPORTS: usize = 3;
const MOST_LINES: usize = 24;
const LONGEST_LINE: usize = 200;

/// The wrapper of a job, and what it reported.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WrapperResult {
    /// The wrapper, as `--wrap` takes it.
    pub command: String,
    /// Parts of its reports, the worst first. Ranks whose parts differ only in numbers share one.
    pub reports: Vec<WrapperReport>,
}

/// A part of a wrapper's report: its worst error, or else its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WrapperReport {
    /// The ranks that have such a report, as in `ranks 0-3`.
    pub ranks: String,
    /// The whole report of the first of them, as a path from the record's folder.
    pub file: String,
    /// The lines.
    pub lines: Vec<String>,
}

impl WrapperResult {
    pub(crate) fn of(record: &Record) -> Option<Self> {
        let command = record.case.wrapper_command()?;
        let parts = Vec::from_iter(record.ranks.iter().map(|rank| Part::of(record, rank)));
        let shapes = record.ranks.iter().zip(&parts);
        let shapes =
            shapes.filter_map(|(rank, part)| Some((rank.rank, shape(&part.as_ref()?.lines.concat()))));
        let mut groups = Vec::from_iter(
            by_value(shapes)
                .into_iter()
                .filter_map(|(_, ranks)| Some((parts.get(ranks[0].0 as usize)?.as_ref()?, ranks))),
        );
        groups.sort_by_key(|(part, ranks)| (!part.has_failed, ranks.len()));
        let reports = groups.into_iter().take(MOST_REPORTS).map(|(part, ranks)| WrapperReport {
            ranks: named(&ranks),
            file: part.log.path.strip_prefix(&record.folder).unwrap_or(&part.log.path).display().to_string(),
            lines: part.lines.clone(),
        });
        Some(Self { command, reports: reports.collect() })
    }
}

/// The part of one rank's reports that is shown.
struct Part<'a> {
    log: &'a Log,
    lines: Vec<String>,
    has_failed: bool,
}

impl<'a> Part<'a> {
    fn of(record: &Record, rank: &'a RankRecord) -> Option<Self> {
        let worst = worst_first(record, rank).into_iter().next();
        let longest = || rank.wrapper_reports.iter().max_by_key(|log| log.text.len());
        let log = worst.as_ref().map(|(_, complaint)| complaint.log).or_else(longest)?;
        // Mask before cutting, since a part of a secret is not recognized.
        let text = record.secrets.mask(&log.text);
        let start = worst.as_ref().map_or_else(|| start_of_interest(&text), |(_, complaint)| complaint.line);
        // valgrind ends each error with a line that has only its prefix.
        let is_end = |line: &&str| worst.is_some() && line.starts_with("==") && line.ends_with("== ");
        let lines = text.lines().skip(start).take_while(|line| !is_end(line));
        let lines = lines.filter(|line| line.contains(char::is_alphabetic)).take(MOST_LINES);
        let lines =
            Vec::from_iter(lines.map(|line| line.replace('\t', " ").chars().take(LONGEST_LINE).collect()));
        let has_failed = worst.is_some_and(|(kind, _)| kind.is_some()) || rank.exit.signal.is_some();
        (!lines.is_empty()).then_some(Self { log, lines, has_failed })
    }
}

/// The line from which a report with no error is shown: the signal before gdb's backtrace, or else its last lines
/// without valgrind's banner.
fn start_of_interest(report: &str) -> usize {
    let place_of = |words: &str| report.lines().position(|line| line.contains(words));
    let after_banner = place_of("== Parent PID: ").map_or(0, |place| place + 1);
    let last_lines = report.lines().count().saturating_sub(MOST_LINES);
    place_of(" received signal ").unwrap_or(last_lines.max(after_banner))
}
