//! What the errors that a wrapper has found mean for the verdict.

use rankle_protocol::call::Kind;
use rankle_protocol::event::EndedBy;

use super::ends::{self, End};
use super::{Finding, FindingKind, Observations};
use crate::ranks::{by_value, named};
use crate::receipts::is_frozen;
use crate::text::excerpt;
use crate::wrapper::Complaint;
use crate::{RankRecord, Record};

const MOST_WARNINGS: usize = 4;

pub fn check(record: &Record, seen: &mut Observations) {
    if record.case.wrap.is_empty() {
        return;
    }
    let mut minor = Vec::new();
    for rank in record.judged() {
        seen.inconclusive.extend(malfunction(record, rank));
        for group in worst_first(record, rank).chunk_by(|(one, _), (next, _)| one == next) {
            let (kind, first) = &group[0];
            let more =
                if group.len() > 1 { format!(", and {} more", group.len() - 1) } else { String::new() };
            let Some(kind) = kind else {
                minor.push((rank.rank, (first.tool, first.describe() + &more)));
                continue;
            };
            let text = format!("{} found on {}: {}{more}", first.tool, rank.name(), first.describe());
            seen.add(Finding { line: Some(first.describe()), ..Finding::new(*kind, Some(rank.rank), text) });
        }
    }
    seen.warnings.extend(by_value(minor).into_iter().take(MOST_WARNINGS).map(|((tool, what), ranks)| {
        format!("{tool} also found on {}, without effect on the verdict: {what}", named(&ranks))
    }));
}

/// What the wrapper found on `rank`, each with the kind of finding that it is, or `None` if it is only a warning.
pub fn worst_first<'a>(record: &Record, rank: &'a RankRecord) -> Vec<(Option<FindingKind>, Complaint<'a>)> {
    let complaints = Complaint::all_of(rank);
    // The bad access that a rank dies of is reported too, and the rank has crashed all the same.
    let has_crashed = ends::end_of(rank).is_some_and(End::is_crash);
    let has_major = complaints.iter().any(|it| !is_minor(it, rank));
    let all_count = !has_major && exit_is_of(&complaints, record, rank);
    let complaints = complaints.into_iter().filter(|it| all_count || !is_false_alarm(it));
    let mut judged = Vec::from_iter(complaints.map(|complaint| {
        let kind = if complaint.is_leak() { FindingKind::LostMemory } else { FindingKind::WrapperError };
        let counts = !has_crashed && (all_count || !is_minor(&complaint, rank));
        (counts.then_some(kind), complaint)
    }));
    judged.sort_by_key(|(kind, it)| (kind.is_none(), kind.map(FindingKind::outcome), is_minor(it, rank)));
    judged
}

/// Whether correct programs draw this complaint too: the released MPIs make invalid accesses as they start, and send
/// the padding of their structures.
fn is_minor(complaint: &Complaint, rank: &RankRecord) -> bool {
    let what = complaint.what;
    what.starts_with("Syscall param") && what.contains("uninitialised")
        || what.contains("possibly lost")
        || is_false_alarm(complaint)
        || ends::calls_of(rank, Kind::Start).any(|call| complaint.is_within(call.name()))
}

/// valgrind misreads how the loader scans a run path.
fn is_false_alarm(complaint: &Complaint) -> bool {
    complaint.is_within("is_dst")
}

/// Whether the exit status of `rank` is the wrapper's verdict, and so neither the stack's nor the program's.
pub fn has_failed_rank(record: &Record, rank: &RankRecord) -> bool {
    !record.case.wrap.is_empty() && exit_is_of(&Complaint::all_of(rank), record, rank)
}

fn exit_is_of(complaints: &[Complaint], record: &Record, rank: &RankRecord) -> bool {
    let Some(End::Exit(code @ 1..)) = ends::end_of(rank) else { return false };
    let is_chosen = record.case.wrap.0.contains(&format!("--error-exitcode={code}"));
    complaints.iter().any(|complaint| is_chosen || complaint.tool.ends_with("Sanitizer"))
}

/// Says how the wrapper itself went wrong on `rank`, which then shows nothing about the stack.
fn malfunction(record: &Record, rank: &RankRecord) -> Option<String> {
    let (wrap, name) = (&record.case.wrap, rank.name());
    if wrap.gdb().is_some() && is_frozen(record, rank.rank) {
        return Some(format!("the fault cannot stop {name}, since gdb lets it go on"));
    }
    let has_failed = rank.exit.by == EndedBy::Itself && rank.exit.code != Some(0);
    let program = wrap.0.first()?.rsplit('/').next()?;
    let is_sign = |line: &&str| {
        let text = line.trim_start_matches(|c: char| c == '=' || c == ' ' || c.is_ascii_digit());
        let speaker = text.split_once(": ").map(|(speaker, _)| speaker.rsplit('/').next().unwrap_or(speaker));
        line.contains("from LD_PRELOAD cannot be preloaded")
            || has_failed && speaker.is_some_and(|it| it.eq_ignore_ascii_case("valgrind"))
            || has_failed && speaker == Some(program) && rank.position.calls.is_empty()
    };
    let mut lines = rank.wrapper_reports.iter().chain(rank.streams()).flat_map(|log| log.text.lines());
    lines.find(is_sign).map(|line| format!("the wrapper failed on {name}: {}", excerpt(line)))
}
