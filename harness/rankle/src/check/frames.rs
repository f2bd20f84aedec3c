//! Gives crashes and hangs their frames, and aborts their messages.

use rankle_protocol::backtrace::Frame;

use super::ends::signal_name;
use super::{Finding, FindingKind, Observations, hang};
use crate::ranks::by_value;
use crate::text::excerpt;
use crate::{Occasion, RankRecord, Record};

pub fn check(record: &Record, seen: &mut Observations) {
    for finding in &mut seen.findings {
        let rank = finding.rank.and_then(|rank| record.ranks.get(rank.0 as usize));
        let frames = match (finding.kind, rank) {
            (Some(FindingKind::Signal | FindingKind::GaveUp | FindingKind::Waiting), Some(rank)) => {
                finding.line = finding.line.take().or_else(|| abort_message(finding, rank));
                rank.frames_of_end(finding.signal.as_deref())
            }
            (Some(FindingKind::Waiting | FindingKind::OddRank), None) => of_rarest_wait(record),
            _ => continue,
        };
        finding.frames = frames.to_vec();
    }
}

impl RankRecord {
    /// Where the rank got the signal of this name, or else where it failed. A signal handler may have ended it in
    /// another way.
    pub(crate) fn frames_of_end(&self, signal: Option<&str>) -> &[Frame] {
        let closest = self.backtraces.iter().filter_map(|backtrace| match backtrace.occasion {
            Occasion::Signal(it) if Some(signal_name(it).as_str()) == signal => Some((0, backtrace)),
            Occasion::Exit => Some((1, backtrace)),
            Occasion::Signal(_) => Some((2, backtrace)),
            Occasion::Stuck => None,
        });
        closest.min_by_key(|(distance, _)| *distance).map_or(&[], |(_, backtrace)| &backtrace.frames)
    }

    /// Where the rank was when its job was stuck.
    pub(crate) fn frames_of_wait(&self) -> &[Frame] {
        self.backtraces.iter().find(|it| it.occasion == Occasion::Stuck).map_or(&[], |it| &it.frames)
    }
}

/// The frames of a rank that waits where the fewest do, and if possible outside its stack, since that is most likely
/// the cause.
fn of_rarest_wait(record: &Record) -> &[Frame] {
    let mut places = by_value(hang::waiting(record).map(|rank| (rank.rank, hang::place(rank))));
    places.sort_by_key(|(_, ranks)| (ranks.len(), record.ranks[ranks[0].0 as usize].position.inside));
    let ranks = places.iter().flat_map(|(_, ranks)| ranks).map(|rank| &record.ranks[rank.0 as usize]);
    ranks.map(RankRecord::frames_of_wait).find(|frames| !frames.is_empty()).unwrap_or_default()
}

/// What a sanitizer, a language's runtime or the C library said as it aborted the rank.
fn abort_message(finding: &Finding, rank: &RankRecord) -> Option<String> {
    const STARTS: [&str; 9] = [
        "terminate called ",
        "libc++abi: ",
        "pure virtual method called",
        "Fatal glibc error",
        "malloc_consolidate(): ",
        "*** bit out of range",
        "Fatal Python error: ",
        "fatal runtime error: ",
        "memory allocation of ",
    ];
    let lines = rank.logs.iter().flat_map(|log| log.text.lines());
    if let Some((_, error)) = lines.clone().filter_map(|line| line.split_once("==ERROR: ")).next() {
        return Some(excerpt(&format!("ERROR: {}", error.split(" on ").next().unwrap_or(error))));
    }
    let mut lines = lines.skip_while(|line| !STARTS.iter().any(|start| line.starts_with(start)));
    let first = (finding.signal.as_deref() == Some("SIGABRT")).then(|| lines.next())??;
    let what = lines.next().and_then(|line| line.trim_start().strip_prefix("what():"));
    Some(excerpt(&what.map_or(first.into(), |what| format!("{first}: {}", what.trim()))))
}
