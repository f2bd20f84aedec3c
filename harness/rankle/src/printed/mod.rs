//! Compares what the ranks of two jobs printed.

mod variation;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
pub use variation::steady_differences;

use crate::privacy::{Mask, Secrets};
use crate::text::excerpt;
use crate::{Log, Rank, RankRecord, Record};

/// Matches what differs between any two runs, such as timings. Each pattern is narrow, since it could hide a wrong
/// number.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let (decimal, number) = (r"\d+\.\d+(?:e[-+]?\d+)?", r"\d+(?:\.\d+)?(?:e[-+]?\d+)?");
    let patterns = [
        &format!(
            r"\b{number} ?(?:[num]s|[um]?secs?|(?:milli|micro)?seconds|[kmgt]?(?:i?b|flop|it)/s|[mgt]flops)\b"
        ),
        &format!(r"\b{decimal} ?s\b"),
        &format!(
            r"\b(?:(?:wall|run)?time|elapsed|took|latency|bandwidth|throughput|[kmgt]?flops)(?: ?\(\w+\))?[ :=]+{decimal}"
        ),
        r"\b\d\d:\d\d:\d\d(?:[.,]\d+)?",
        r"\bpid[ :=]+\d+",
        r"\b0x(?:7f|5[56]|ff|aa)[0-9a-f]{10}\b",
        r"/rankle-\w{6}\b",
    ];
    Regex::new(&format!("(?i-u){}", patterns.join("|"))).expect("the patterns are valid")
});

/// A line that one run printed and the other did not, or a pair of such lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The rank that printed the line.
    pub rank: Rank,
    /// The line in the reference run.
    pub from: Option<String>,
    /// The line that the other run printed instead.
    pub to: Option<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} ", self.rank)?;
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "printed \"{to}\" in place of \"{from}\""),
            (Some(from), None) => write!(f, "did not print \"{from}\""),
            (None, to) => write!(f, "also printed \"{}\"", to.as_deref().unwrap_or_default()),
        }
    }
}

/// How the output of a job compares with its control's.
pub(crate) enum Comparison {
    Same,
    /// Neither printed anything.
    Silent,
    /// The same, but for times, addresses and process ids.
    SameResults,
    /// This rank printed the same lines in another order, as threads and wildcard receives rightly may.
    Reordered(Rank),
    Differs(Difference),
    /// A part of this rank's output was too long to keep.
    Cut(Rank),
}

impl RankRecord {
    /// The rank's standard error and standard output, without the log files that its stack wrote.
    pub fn streams(&self) -> &[Log] {
        &self.logs[..self.logs.len().min(2)]
    }
}

#[derive(Clone, Copy)]
enum Stream {
    Error,
    Output,
}

impl Stream {
    /// Picks the stream that has the results of `record`. Stacks write warnings to standard error, so that is used
    /// only if standard output is empty.
    fn with_results(record: &Record) -> Self {
        let is_used =
            |stream: Self| record.judged().any(|rank| own_lines(record, stream.text(rank)).next().is_some());
        if !is_used(Self::Output) && is_used(Self::Error) { Self::Error } else { Self::Output }
    }

    fn log(self, rank: &RankRecord) -> Option<&Log> {
        rank.streams().get(self as usize)
    }

    fn text(self, rank: &RankRecord) -> &str {
        self.log(rank).map_or("", |log| &log.text)
    }

    fn is_cut(self, rank: &RankRecord) -> bool {
        self.log(rank).is_some_and(|log| log.cut)
    }
}

/// Some stacks log to standard output, among the program's own lines.
fn own_lines<'a>(record: &Record, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_of_stack = record.case.log_line_matcher();
    text.lines().filter(move |line| !line.trim().is_empty() && !is_of_stack(line))
}

struct Line<'a> {
    text: &'a str,
    /// The part that is compared.
    key: String,
}

/// The lines of `text`, which a rank of `record` printed.
fn lines<'a>(record: &Record, text: &'a str) -> Vec<Line<'a>> {
    // Remove the record's folder, which is in a compiled program's path. It is the launcher's last argument.
    let folder = record.command.last().filter(|word| word.contains('/'));
    let line = |text: &'a str| {
        let placeless = folder.map_or(text.to_owned(), |folder| text.replace(folder, ""));
        Line {
            text,
            key: Vec::from_iter(INCIDENTAL.replace_all(&placeless, "#").split_whitespace()).join(" "),
        }
    };
    own_lines(record, text).map(line).collect()
}

/// The lines that only one side has, whatever their order, paired in the order in which they were printed.
fn differences(rank: Rank, from: &[Line], to: &[Line], most: usize) -> Vec<Difference> {
    let only_in = |these: &[Line], others: &[Line]| {
        let mut unmatched = HashMap::<&str, isize>::new();
        others.iter().for_each(|line| *unmatched.entry(&line.key).or_default() += 1);
        let extra = these.iter().filter(|line| {
            let count = unmatched.entry(&line.key).or_default();
            *count -= 1;
            *count < 0
        });
        Vec::from_iter(extra.take(most).map(|line| excerpt(line.text)))
    };
    let (lost, new) = (only_in(from, to), only_in(to, from));
    let pair = |place| Difference { rank, from: lost.get(place).cloned(), to: new.get(place).cloned() };
    (0..lost.len().max(new.len())).map(pair).collect()
}

/// Compares rank by rank, so it does not matter which rank prints first.
pub(crate) fn compare(record: &Record, control: &Record) -> Comparison {
    let stream = Stream::with_results(control);
    let (mut cut, mut reordered, mut is_exact, mut is_silent) = (None, None, true, true);
    for (ours, theirs) in
        record.ranks.iter().zip(&control.ranks).filter(|(it, _)| record.case.judges(it.rank))
    {
        if stream.is_cut(ours) || stream.is_cut(theirs) {
            cut = cut.or(Some(ours.rank));
            continue;
        }
        let (text, wanted) = (stream.text(ours), stream.text(theirs));
        // A control that was reused from an earlier job has its secrets masked, so mask this job's too.
        let text: Cow<str> =
            if wanted.contains(Secrets::MASK) { record.secrets.mask(text).into() } else { text.into() };
        is_silent &= wanted.trim().is_empty();
        if text == wanted {
            continue;
        }
        let (from, to) = (lines(control, wanted), lines(record, &text));
        if let Some(difference) = differences(ours.rank, &from, &to, 1).pop() {
            return Comparison::Differs(difference);
        }
        is_exact = false;
        reordered = reordered.or(from.iter().zip(&to).any(|(a, b)| a.key != b.key).then_some(ours.rank));
    }
    match (cut, reordered) {
        (Some(rank), _) => Comparison::Cut(rank),
        (_, Some(rank)) => Comparison::Reordered(rank),
        _ if is_silent => Comparison::Silent,
        _ if is_exact => Comparison::Same,
        _ => Comparison::SameResults,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("sum 100 in 0.25 s (12 ms, 3.5 GB/s)", "sum 100 in # (#, #)")]
    #[case("12:30:01.5 pid=4711 Time (s): 1.5e-03 at 0x7f12a4c01000", "# # # at #")]
    #[case("time 5 s=3 sum 1.5 steps, checksum 0x7fadbeef", "time 5 s=3 sum 1.5 steps, checksum 0x7fadbeef")]
    fn times_and_addresses_are_told_from_results(#[case] line: &str, #[case] compared: &str) {
        assert_eq!(INCIDENTAL.replace_all(line, "#"), compared);
    }
}
