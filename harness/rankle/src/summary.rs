//! A result as a small report: what was expected, what each rank did, and where to look next.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use rankle_protocol::event::EndedBy;
use rankle_text::output::printable;

use crate::check::signal_name;
use crate::ranks::{by_value, named};
use crate::stack_patterns::BOILERPLATE_LINES;
use crate::text::{last_lines_except, shape};
use crate::{
    Call, CaseResult, DeviceResult, Finding, Log, Outcome, Rank, RankResult, Record, Verdict, group_ranks,
};

const MOST_RANKS: usize = 16;
const MOST_FINDINGS: usize = 12;
const MOST_BACKTRACES: usize = 3;
const MOST_FRAMES: usize = 8;
const MOST_LEAK_STACKS: usize = 4;
const MOST_LOGS: usize = 4;
const LINES_PER_LOG: usize = 6;

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let outcome = self.outcome.map_or(String::new(), |outcome| format!(" ({outcome})"));
        let heading =
            format!("{} on {} [{}]: {}{outcome}", self.label(), self.toolchain, self.evidence, self.verdict);
        write!(f, "{}", printable(&heading))?;
        self.rows().iter().try_for_each(|(name, text)| write!(f, "\n  {name:<9} {}", printable(text)))
    }
}

impl CaseResult {
    /// The ranks whose backtraces a report shows: one for each place, starting with the crash and the smallest groups.
    #[doc(hidden)]
    pub fn ranks_to_trace(&self) -> Vec<&RankResult> {
        let mut groups = group_ranks(self);
        groups.sort_by_key(|group| group.ranks.len());
        let crashed =
            self.findings_in_reason().filter(|it| it.outcome == Outcome::Crash).flat_map(|it| &it.rank);
        let ranks = crashed.chain(groups.iter().flat_map(|group| &group.ranks));
        let (ranks, mut shown) = (ranks.filter_map(|it| self.ranks.get(it.0 as usize)), BTreeSet::new());
        ranks
            .filter(|rank| !rank.backtrace.is_empty() && shown.insert(place_of(rank)))
            .take(MOST_BACKTRACES)
            .collect()
    }

    /// What a crashing rank said, unless the reason quotes it.
    #[doc(hidden)]
    pub fn abort_message(&self) -> Option<&str> {
        let crash = self.findings_in_reason().find(|it| it.outcome == Outcome::Crash)?;
        crash.line.as_deref().filter(|line| !self.reason.contains(line))
    }

    fn rows(&self) -> Vec<(String, String)> {
        let mut rows = Vec::new();
        let mut row = |name: &str, text: String| rows.push((name.to_owned(), text));
        row("reason", self.reason.clone());
        self.amendment.iter().for_each(|amendment| row("accepted", amendment.to_string()));
        let Some(folder) = &self.record else { return rows };
        row("expected", self.expected.clone());
        self.source.iter().for_each(|source| row("on record", source.clone()));
        for fault in &self.faults {
            row("fault", format!("{}: {}", fault.spec, fault.receipt.as_deref().unwrap_or("never fired")));
        }
        self.abort_message().iter().for_each(|line| row("message", line.to_string()));
        self.further_diagnosis().iter().for_each(|diagnosis| row("diagnosis", diagnosis.to_string()));
        self.cause_rows().for_each(|(name, text)| row(name, text));
        // Leave out hangs, since the rows of the ranks say where each waits.
        let is_news = |it: &&Finding| {
            self.findings_in_reason().all(|quoted| quoted != *it) && it.outcome != Outcome::Hang
        };
        let findings = Vec::from_iter(self.findings.iter().filter(is_news));
        let likeness = if findings.len() > MOST_FINDINGS { shape } else { str::to_owned };
        // Reuse the grouping of ranks, with each finding's index in place of a rank number.
        let alike = by_value((0..).map(Rank).zip(findings.iter().map(|it| (it.outcome, likeness(&it.text)))));
        for (_, places) in alike.iter().take(MOST_FINDINGS) {
            let Finding { outcome, text, .. } = findings[places[0].0 as usize];
            let more = (places.len() > 1).then(|| format!(", and {} more like it", places.len() - 1));
            row("finding", format!("{outcome}: {text}{}", more.unwrap_or_default()));
        }
        for (place, shown) in self.leak_stacks().iter().enumerate().take(MOST_FINDINGS) {
            row("leak", shown.to_string());
            let callers = shown.stack.frames.iter().take(MOST_FRAMES).skip(1);
            callers.filter(|_| place < MOST_LEAK_STACKS).for_each(|frame| row("", format!("  from {frame}")));
        }
        self.container
            .iter()
            .for_each(|it| row("image", format!("{} ({}), under {}", it.image, it.digest, it.engine)));
        self.device.iter().for_each(|device| row("device", device.to_string()));
        self.notes.iter().for_each(|(name, value)| row("note", format!("{name} = {value}")));
        let mut groups = group_ranks(self);
        if groups.len() > MOST_RANKS {
            groups.sort_by_key(|group| group.ranks.len());
        }
        groups.iter().take(MOST_RANKS).for_each(|group| row(&group.to_string(), group.text.clone()));
        for rank in self.ranks_to_trace() {
            around_call(rank).for_each(|frame| row("backtrace", format!("rank {} | {frame}", rank.rank)));
        }
        if let Some(wrapper) = &self.wrapper {
            row("wrapper", wrapper.command.clone());
            for report in &wrapper.reports {
                row("report", format!("of {}, from {}", report.ranks, report.file));
                report.lines.iter().for_each(|line| row("", format!("| {line}")));
            }
        }
        match (&self.control.reason, &self.control.record) {
            (_, Some(record)) => {
                row("control", format!("{}, in {}", self.control.describe(), record.display()))
            }
            (Some(_), None) if self.verdict == Verdict::Inconclusive => {}
            (reason, None) => row("control", format!("none: {}", reason.as_deref().unwrap_or_default())),
        }
        self.warnings.iter().for_each(|warning| row("warning", warning.clone()));
        let shows_logs = self.verdict != Verdict::Pass && self.verdict != Verdict::Known;
        if let Some(output) = &self.output {
            output.remarks().into_iter().for_each(|remark| row("output", remark));
            output.last_lines.iter().filter(|_| !shows_logs).for_each(|line| row("output", line.clone()));
            output.check_lines.iter().for_each(|line| row("check", line.clone()));
        }
        if shows_logs {
            let record = Record::load(folder).map(Record::with_masked_logs);
            record.iter().flat_map(Record::last_lines).for_each(|line| row("log", line));
        }
        self.earlier_attempts.iter().for_each(|earlier| row("earlier", earlier.display().to_string()));
        row("record", folder.display().to_string());
        self.rerun.iter().for_each(|command| row("again", command.clone()));
        rows
    }
}

/// The call in which a rank waits, or else its innermost frames.
fn place_of(rank: &RankResult) -> &[String] {
    if rank.blocked_in.is_some() {
        rank.blocked_in.as_slice()
    } else {
        &rank.backtrace[..rank.backtrace.len().min(2)]
    }
}

/// The frames on both sides of the program's call, or else the innermost.
fn around_call(rank: &RankResult) -> impl Iterator<Item = &String> {
    let name = rank.blocked_in.as_ref().map(|name| name.to_lowercase());
    let call =
        name.and_then(|name| rank.backtrace.iter().rposition(|frame| frame.to_lowercase().contains(&name)));
    rank.backtrace.iter().skip(call.unwrap_or(0).saturating_sub(MOST_FRAMES / 2)).take(MOST_FRAMES)
}

impl Record {
    /// Returns the last lines of each log, prefixed by the rank or the launcher. In a large job, ranks whose lines
    /// differ only in numbers are shown once, smallest group first.
    pub fn last_lines(&self) -> Vec<String> {
        let boilerplate = BOILERPLATE_LINES.of(&self.case);
        let is_boilerplate = |line: &str| boilerplate.iter().any(|pattern| pattern.is_match(line));
        let of_logs = |logs: &[Log]| {
            let ends =
                logs.iter().flat_map(|log| last_lines_except(&log.text, LINES_PER_LOG, is_boilerplate));
            Vec::from_iter(ends.take(MOST_LOGS * LINES_PER_LOG))
        };
        let likeness = if self.ranks.len() > MOST_RANKS { shape } else { str::to_owned };
        let ends = self.ranks.iter().map(|it| (it.rank, likeness(&of_logs(&it.logs).join("\n"))));
        let mut alike = by_value(ends.filter(|(_, end)| !end.is_empty()));
        alike.sort_by_key(|(_, ranks)| ranks.len());
        let of_ranks = alike
            .iter()
            .take(MOST_RANKS)
            .map(|(_, ranks)| (named(ranks), &self.ranks[ranks[0].0 as usize].logs[..]));
        let sources = of_ranks.chain([("launcher".to_owned(), std::slice::from_ref(&self.launcher_log))]);
        let lines = sources.flat_map(|(source, logs)| {
            of_logs(logs).into_iter().map(move |line| format!("{source} | {line}"))
        });
        lines.collect()
    }
}

impl fmt::Display for RankResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.ended_by, self.exit, self.signal) {
            (EndedBy::Itself, Some(code), _) => write!(f, "exited with {code}"),
            (EndedBy::Itself, _, Some(signal)) => write!(f, "died of {}", signal_name(signal)),
            (by, ..) => write!(f, "was ended by the {by}"),
        }?;
        match (&self.state, &self.blocked_in) {
            (Some(state), _) => write!(f, " {state}"),
            (None, Some(call)) => write!(f, " in {call}"),
            (None, None) => Ok(()),
        }?;
        let finished = if self.enqueues_collectives { "enqueued or finished" } else { "finished" };
        match self.collectives {
            0 if self.state.is_none() && self.blocked_in.is_none() => Ok(()),
            // A declared call may be a collective that was not declared as one.
            0 if self.blocked_in.as_deref().is_some_and(|call| Call::of_symbol(call).is_none()) => Ok(()),
            1 => write!(f, ", with 1 collective {finished}"),
            count => write!(f, ", with {count} collectives {finished}"),
        }
    }
}

impl fmt::Display for DeviceResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {} IPC attaches",
            self.name.as_deref().unwrap_or(self.kind.name()),
            self.ipc_attaches
        )?;
        if let Some(layer) = self.layer {
            write!(f, "; layer: {}", layer.description())?;
        }
        if let Some(seed) = self.warp_seed {
            write!(f, "; kernels were interpreted, with warp seed {seed}")?;
        }
        if !self.unsupported.is_empty() {
            write!(f, "; not supported: {}", Vec::from_iter(self.unsupported.iter().cloned()).join(", "))?;
        }
        Ok(())
    }
}
