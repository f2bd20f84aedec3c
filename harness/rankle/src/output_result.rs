//! What a result says about the output of a user's program.

use serde::{Deserialize, Serialize};

use crate::check::Observations;
use crate::check_run::CheckRun;
use crate::printed::{Comparison, compare};
use crate::privacy::Mask;
use crate::ranks::{by_value, named};
use crate::text::last_lines;
use crate::{Log, Record};

const LINES_PER_STREAM: usize = 6;
const MOST_GROUPS: usize = 4;
/// How many bytes at the end of a stream are searched for secrets, some of which span lines.
const SEARCHED: usize = 32 << 10;

/// What a job printed, and whether that was checked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputResult {
    /// Whether the case says which results are right.
    pub checked: bool,
    /// The last lines of output, each prefixed by its ranks. Only the first few groups of ranks with different lines
    /// are kept.
    pub last_lines: Vec<String>,
    /// The first line that differs from the control's, unless the case demands that none does.
    pub difference: Option<String>,
    /// The last lines of the case's check.
    pub check_lines: Vec<String>,
}

impl OutputResult {
    /// Summarizes the output. Returns `None` for rankle's own workloads, which verify their data, unless the case
    /// checks them too.
    pub(crate) fn of(record: &Record, control: Option<&Record>, seen: &Observations) -> Option<Self> {
        let case = &record.case;
        if !case.workload.is_program() && !case.checks_results() {
            return None;
        }
        let has_results = seen.inconclusive.is_empty() && seen.has_results(record);
        let compared = control.filter(|_| has_results && !case.same_output).map(|it| compare(record, it));
        Some(Self {
            checked: case.checks_results(),
            last_lines: of_ranks(record),
            difference: match compared {
                Some(Comparison::Differs(difference)) => Some(difference.to_string()),
                _ => None,
            },
            check_lines: CheckRun::of(record)
                .map(|run| last_lines(&run.log, LINES_PER_STREAM))
                .unwrap_or_default(),
        })
    }

    /// Returns remarks on the output: that it was not checked, or that it differs from the control's.
    pub fn remarks(&self) -> Vec<String> {
        let unchecked = (!self.checked && !self.last_lines.is_empty()).then(|| {
            "not checked; use --expect-output, --reject-output, --same-output or --check".to_owned()
        });
        let differs = self.difference.iter().map(|it| format!("differs from the control's: {it}"));
        unchecked.into_iter().chain(differs).collect()
    }
}

fn of_ranks(record: &Record) -> Vec<String> {
    let end_of = |log: &Log| {
        let start = (log.text.len().saturating_sub(SEARCHED)..).find(|it| log.text.is_char_boundary(*it));
        last_lines(&record.secrets.mask(&log.text[start.unwrap_or_default()..]), LINES_PER_STREAM)
    };
    let ends = record.judged().map(|it| (it.rank, Vec::from_iter(it.streams().iter().flat_map(end_of))));
    let alike = by_value(ends.filter(|(_, lines)| !lines.is_empty()));
    let shown = alike.iter().take(MOST_GROUPS);
    let mut lines = Vec::from_iter(
        shown.flat_map(|(lines, ranks)| lines.iter().map(|line| format!("{} | {line}", named(ranks)))),
    );
    let mut rest = Vec::from_iter(alike.iter().skip(MOST_GROUPS).flat_map(|(_, ranks)| ranks).copied());
    rest.sort();
    lines.extend((!rest.is_empty()).then(|| format!("the record has the output of {}", named(&rest))));
    lines
}
