//! Each rank's logs, cut down to their first and last lines and the lines that matter to the verdict.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, html};
use rankle::{CaseResult, Log, Rank, RankRecord, Record, judge, shape};

use crate::{clipped, counted, grouped};

/// In a job with more ranks than this, logs that differ only in their numbers are shown once.
const MOST_TOLD_APART: usize = 4;
const MOST_GROUPS: usize = 8;
const MOST_FILES: usize = 6;
const HEAD: usize = 10;
const TAIL: usize = 20;
const MOST_MARKS: usize = 12;
const CONTEXT: usize = 2;
const LONGEST_LINE: usize = 400;

type Marker<'a> = dyn Fn(Option<Rank>, &str) -> Option<&'static str> + 'a;

pub fn render(result: &CaseResult, record: &Record) -> Markup {
    let by_pattern = record.line_marker();
    let quoted = quoted_lines(result, record);
    let marker = |rank: Option<Rank>, line: &str| {
        let is_quoted = || quoted.iter().any(|start| line.trim_start().starts_with(start));
        by_pattern(rank, line).or_else(|| is_quoted().then_some("finding"))
    };
    let is_large = record.ranks.len() > MOST_TOLD_APART;
    let (spoke, silent): (Vec<_>, Vec<_>) =
        record.ranks.iter().partition(|rank| written(&rank.logs).next().is_some());
    let faulted = |rank: &RankRecord| (0..record.case.faults.len()).any(|it| rank.receipt(it).is_some());
    let mut groups = grouped(spoke, |rank| (faulted(rank), fingerprint(rank, is_large, &marker)));
    // The ranks with faults come first, and then the smallest groups.
    groups.sort_by_key(|like| (!faulted(like[0]), like.len()));
    let rest = Vec::from_iter(groups.iter().skip(MOST_GROUPS).flatten().map(|it| it.rank));
    let launcher = std::slice::from_ref(&record.launcher_log);
    html! {
        h3 { "Logs" }
        @for like in groups.iter().take(MOST_GROUPS) {
            @let note = match (like.len(), is_large) {
                (1, _) => String::new(),
                (_, false) => "the same on each".into(),
                (count, true) => format!("{count} ranks, alike but for numbers; this is rank {}", like[0].rank),
            };
            @let title = html! {
                b { (names(like.iter().map(|it| it.rank))) }
                @if faulted(like[0]) { " " span.tag { "fault fired here" } }
                " " span.quiet { (note) }
            };
            (files(&title, &like[0].logs, &|line| marker(Some(like[0].rank), line)))
        }
        @if !rest.is_empty() { p.quiet { "Only in the record: the logs of " (names(rest)) "." } }
        @if written(launcher).next().is_some() {
            (files(&html! { b { "launcher" } }, launcher, &|line| marker(None, line)))
        }
        @if !silent.is_empty() { p.quiet { "Nothing was printed by " (names(silent.iter().map(|it| it.rank))) "." } }
    }
}

/// Names ranks as in `rank 1` or `ranks 0, 2-7`.
pub fn names(ranks: impl IntoIterator<Item = Rank>) -> String {
    let ranks = BTreeSet::from_iter(ranks);
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, rankle::ranges(ranks))
}

/// The starts of the lines that findings quote.
fn quoted_lines(result: &CaseResult, record: &Record) -> Vec<String> {
    // Findings of earlier releases do not hold the quoted line, so judge the record again to get it.
    let is_untyped = result.findings.iter().any(|finding| finding.kind.is_none());
    let anew = is_untyped.then(|| judge(record, None));
    let lines = anew.as_ref().unwrap_or(result).findings.iter().filter_map(|finding| finding.line.as_deref());
    let starts = lines.map(|line| line.trim_end_matches("...")).filter(|start| !start.is_empty());
    starts.take(MOST_MARKS).map(String::from).collect()
}

fn written(logs: &[Log]) -> impl Iterator<Item = &Log> {
    logs.iter().filter(|log| !log.text.trim().is_empty())
}

/// Hashes a rank's logs with their marks, so that a line marked on only one rank is never hidden behind another
/// rank's.
fn fingerprint(rank: &RankRecord, ignores_numbers: bool, marker: &Marker) -> u64 {
    let mut hasher = DefaultHasher::new();
    for line in written(&rank.logs).flat_map(|log| log.text.lines().chain([""])) {
        marker(Some(rank.rank), line).hash(&mut hasher);
        if ignores_numbers { shape(line).hash(&mut hasher) } else { line.hash(&mut hasher) }
    }
    hasher.finish()
}

fn files(title: &Markup, logs: &[Log], mark: &dyn Fn(&str) -> Option<&'static str>) -> Markup {
    let mut excerpts = Vec::from_iter(written(logs).map(|log| Excerpt::of(log, mark)));
    excerpts.sort_by_key(|excerpt| excerpt.marks.is_empty());
    let more = excerpts.len().saturating_sub(MOST_FILES);
    html! {
        details.logs open {
            summary { (title) }
            @for excerpt in excerpts.iter().take(MOST_FILES) { (excerpt.render()) }
            @if more > 0 { p.quiet { "Only in the record: " (counted(more, "more file", "more files")) "." } }
        }
    }
}

struct Excerpt<'a> {
    log: &'a Log,
    lines: Vec<&'a str>,
    /// The marks, by line index.
    marks: std::collections::BTreeMap<usize, &'static str>,
}

impl<'a> Excerpt<'a> {
    fn of(log: &'a Log, mark: &dyn Fn(&str) -> Option<&'static str>) -> Self {
        let lines = Vec::from_iter(log.text.lines());
        let marks = lines.iter().enumerate().filter_map(|(place, line)| Some((place, mark(line)?))).collect();
        Self { log, lines, marks }
    }

    fn shown(&self) -> Vec<usize> {
        let count = self.lines.len();
        // Also show the first mark of each kind, so that a flood of errors cannot crowd out one forbidden line.
        let first_of_kind = grouped(&self.marks, |(_, mark)| **mark).into_iter().map(|like| like[0].0);
        let marked = self.marks.keys().take(MOST_MARKS).chain(first_of_kind);
        let context = marked.flat_map(|place| place.saturating_sub(CONTEXT)..=place + CONTEXT);
        let places = BTreeSet::from_iter((0..HEAD).chain(count.saturating_sub(TAIL)..count).chain(context));
        places.into_iter().filter(|place| *place < count).collect()
    }

    fn render(&self) -> Markup {
        let shown = self.shown();
        let gaps = [0].into_iter().chain(shown.windows(2).map(|pair| pair[1] - pair[0] - 1));
        html! {
            p.file {
                (self.log.path.file_name().unwrap_or_default().to_string_lossy())
                @if !self.marks.is_empty() { " · " (counted(self.marks.len(), "line matches", "lines match")) }
                @if self.log.cut { " · too long to keep whole" }
            }
            div.log { @for (place, gap) in shown.iter().zip(gaps) {
                @if gap > 0 { div.gap { (counted(gap, "line", "lines")) " left out" } }
                @let text = clipped(self.lines[*place], LONGEST_LINE).replace('\t', "    ");
                div data-line=(place + 1) {
                    @match self.marks.get(place) {
                        Some(mark) => mark data-why=(mark) { (text) },
                        None => (text),
                    }
                }
            } }
        }
    }
}
