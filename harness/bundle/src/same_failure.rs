//! Decides whether two runs with the same outcome show the same failure.
//!
//! A program that lacks its input aborts just like one that has hit the bug. So the finding, its frames and the
//! program's last lines of output must agree too. Times, addresses, folders and names are ignored, since they differ between
//! machines.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rankle::privacy::{Anonymizer, Author, Mask};
use rankle::{CaseResult, Finding, FindingKind, Outcome, Record, judge, shape};
use rankle_protocol::event::EndedBy;
use regex::Regex;

use crate::same_place::{other_crash, other_hang};

/// How many lines at the end of each log are compared.
const LAST_LINES: usize = 3;
/// What [`other_failure`] says when it cannot tell.
pub const CANNOT_TELL: &str =
    "it lacks a file of the program's, and prints nothing that would tell the two apart";

/// Matches what differs between machines: paths, names and dates. A file name with an extension is kept.
static MACHINE_SPECIFIC: LazyLock<Regex> = LazyLock::new(|| {
    let paths = r"\S*/(?<file>[^\s/]+\.\w+)?[^\s/]*|<cache>|<run>";
    let names = r"<host\d*>|<user>|\b(localhost|user|root)\b";
    let dates = r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b";
    Regex::new(&[paths, names, dates].join("|")).expect("the pattern is valid")
});
/// Matches the numbers that identify a failure: an error code, or a line of a source file.
static IDENTIFYING_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)(?:\b(?:code|errno|error|line|status)[ :=#(]{1,3}|\.(?:c|cc|cpp|cu|h|hpp|f90|py):)(-?\d{1,6})\b";
    Regex::new(pattern).expect("the pattern is valid")
});
/// Matches a program's error message, which need not be among its last lines, nor on the rank that exits.
static ERROR_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)cannot|can't|could ?n[o']t|unable to|failed to|not found|no such|missing|denied";
    Regex::new(pattern).expect("the pattern is valid")
});
/// Matches what stacks and their signal handlers print. That wording changes with each release, and findings cover
/// it.
static STACK_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    let starts = r"\[[^\] ]+:\d+|\[\d+\.\d+\]|Abort\(|\*\*\* +(An error|reported by|on |MPI_|and |The MPI|This is|Your MPI)|====|\s*#?\d+\s+(0x|/|~|<)|(P?MPI|internal_)\w*\(\d+\)|\(unknown\)\(\)";
    Regex::new(&format!(r"^({starts})|\.so[.\d]*\(")).expect("the pattern is valid")
});

struct Run<'a> {
    record: &'a Record,
    result: CaseResult,
    anonymizer: Anonymizer,
}

/// What two findings of one failure have in common.
#[derive(PartialEq)]
struct Identity<'a> {
    kind: Option<FindingKind>,
    call: Option<&'a str>,
    after: Option<&'a str>,
    signal: Option<&'a str>,
    /// The normalized form of the quoted log line or, if the other fields do not suffice, of the finding's text.
    words: Option<String>,
}

/// Describes how the failure in `now` differs from the one in `then`, or returns `None` if they are the same. Both
/// have `outcome`. `lacks_input` says that `now` ran without one of the program's files.
pub fn other_failure(outcome: Outcome, then: &Record, now: &Record, lacks_input: bool) -> Option<String> {
    let (then, now) = (Run::of(then), Run::of(now));
    let differs = |what: &str, [then, now]: [String; 2]| Some(format!("{what} was {then} and is {now}"));
    match outcome {
        Outcome::Clean => None,
        Outcome::Leak if now.has_leak_of(&then) => None,
        Outcome::Leak => differs("the leak", [&then, &now].map(Run::first_finding)),
        Outcome::Hang if then.waits() != now.waits() => {
            differs("the hang", [&then, &now].map(Run::first_finding))
        }
        Outcome::Hang => other_output(&then.last_lines(None), &now.last_lines(None))
            .or_else(|| other_hang(then.record, now.record)),
        _ => {
            // Which rank fails first is chance, and another release may word an error differently, so any match can
            // be enough.
            let is_same_stack = then.result.packages == now.result.packages;
            let is_any_enough = outcome == Outcome::Reported
                && (!is_same_stack || now.findings(outcome).any(|it| now.was_cut_short(it)));
            let wanted = then.findings(outcome).take(if is_any_enough { usize::MAX } else { 1 });
            let pairs = wanted.flat_map(|old| now.findings(outcome).map(move |new| (old, new)));
            let mut alike = pairs.filter(|(old, new)| then.identity(old) == now.identity(new)).peekable();
            if alike.peek().is_none() {
                return differs("the finding", [&then, &now].map(Run::first_finding));
            }
            // The other ranks are ended wherever they happen to be.
            let output = |(old, new): (&Finding, &Finding)| {
                if then.stopped_on_the_way(old, &now, new) || now.stopped_on_the_way(new, &then, old) {
                    return None;
                }
                other_output(&then.last_lines(Some(old.rank?)), &now.last_lines(new.rank))
            };
            let difference = |pair @ (old, new): (&Finding, &Finding)| {
                output(pair).or_else(|| other_crash(&old.frames, &new.frames, is_same_stack))
            };
            let is_silent = || now.own_lines(None).all(|lines| lines.is_empty());
            let doubt =
                || (lacks_input && outcome == Outcome::Crash && is_silent()).then(|| CANNOT_TELL.into());
            alike.map(difference).min().flatten().or_else(|| now.new_error_message(&then)).or_else(doubt)
        }
    }
}

/// Lines of output, each in normalized and in original form.
type Lines = Vec<(String, String)>;

fn other_output(then: &Lines, now: &Lines) -> Option<String> {
    let only_in = |these: &Lines, others: &Lines| {
        let others = BTreeSet::from_iter(others.iter().map(|(normalized, _)| normalized));
        these.iter().find(|(normalized, _)| !others.contains(normalized)).map(|(_, text)| text.clone())
    };
    match (only_in(then, now), only_in(now, then)) {
        (None, None) => None,
        (Some(then), Some(now)) => Some(format!("the program printed {then:?}, and now {now:?}")),
        (Some(then), None) => Some(format!("the program no longer prints {then:?}")),
        (None, Some(now)) => Some(format!("the program now prints {now:?}")),
    }
}

impl<'a> Run<'a> {
    fn of(record: &'a Record) -> Self {
        let mut anonymizer = Anonymizer::default();
        record.add_names_to(&mut anonymizer);
        anonymizer.add_author(&Author::here());
        // Judging `same_output`, or the data of interpreted kernels, needs the control.
        let needs_control = record.case.same_output || record.ran_kernels();
        let control = needs_control.then(|| record.load_control().ok().flatten()).flatten();
        Self { record, result: judge(record, control.as_ref()), anonymizer }
    }

    fn normalized(&self, text: &str) -> String {
        let text = self.anonymizer.mask(text);
        let text = MACHINE_SPECIFIC.replace_all(&text, " $file ");
        shape(&Vec::from_iter(text.split_whitespace().filter(|word| !matches!(*word, "." | "~"))).join(" "))
    }

    fn identity<'f>(&'f self, finding: &'f Finding) -> Identity<'f> {
        let rank = finding.rank.and_then(|rank| self.record.ranks.get(rank.0 as usize));
        // A death outside any call is identified by the last call before it.
        let last_call = rank.and_then(|rank| rank.position.call.as_ref()).map(|call| call.name.as_str());
        let (after, words) = match finding.kind {
            Some(FindingKind::Signal) => (last_call, finding.line.as_deref()),
            _ => (None, finding.line.as_deref().or(Some(&finding.text))),
        };
        Identity {
            kind: finding.kind,
            call: finding.call.as_deref(),
            after,
            // Whether a wild pointer raises SIGBUS or SIGSEGV is chance.
            signal: finding.signal.as_deref().map(|name| if name == "SIGBUS" { "SIGSEGV" } else { name }),
            words: words.map(|words| self.normalized(words)),
        }
    }

    fn findings(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.result.findings.iter().filter(move |finding| finding.outcome == outcome)
    }

    fn first_finding(&self) -> String {
        self.result.findings.first().map_or("none".into(), |finding| format!("{:?}", finding.text))
    }

    /// Whether this run has the largest leak of `other`, at a rate within a factor of two.
    fn has_leak_of(&self, other: &Self) -> bool {
        let Some(leak) = other.result.leaks.first() else {
            return self.normalized(&self.first_finding()) == other.normalized(&other.first_finding());
        };
        let rates = self.result.leaks.iter().filter(|it| it.resource == leak.resource).map(|it| it.per_round);
        rates.into_iter().any(|rate| rate.max(leak.per_round) <= rate.min(leak.per_round).saturating_mul(2))
    }

    /// The calls in which ranks wait, with their arguments.
    fn waits(&self) -> BTreeSet<&String> {
        self.result
            .ranks
            .iter()
            .filter(|rank| rank.blocked_in.is_some())
            .flat_map(|rank| &rank.state)
            .collect()
    }

    /// Returns the program's own lines in each standard stream of `rank`, or of all ranks, last line first.
    fn own_lines(&self, rank: Option<rankle::Rank>) -> impl Iterator<Item = Vec<&str>> {
        let ranks = self.record.ranks.iter().filter(move |it| rank.is_none_or(|rank| rank == it.rank));
        let is_logged = self.record.case.log_line_matcher();
        ranks.flat_map(|rank| rank.streams()).map(move |log| {
            // Open MPI prints its longer messages between two lines of dashes.
            let mut is_in_message = false;
            let lines = log.text.lines().rev().filter(|line| {
                is_in_message ^= line.len() == 74 && line.bytes().all(|byte| byte == b'-');
                !is_in_message
                    && line.contains(char::is_alphanumeric)
                    && !STACK_OUTPUT.is_match(line)
                    && !is_logged(line)
            });
            lines.take(1000).collect()
        })
    }

    fn word(&self, line: &str) -> (String, String) {
        let numbers = IDENTIFYING_NUMBER.captures_iter(line).map(|found| format!(" {}", &found[1]));
        (self.normalized(line) + &String::from_iter(numbers), line.trim().chars().take(120).collect())
    }

    fn last_lines(&self, rank: Option<rankle::Rank>) -> Lines {
        let of_log = |lines: Vec<&str>| {
            let (mut seen, words) = (BTreeSet::new(), lines.into_iter().map(|line| self.word(line)));
            Lines::from_iter(words.filter(|(normalized, _)| seen.insert(normalized.clone())).take(LAST_LINES))
        };
        self.own_lines(rank).flat_map(of_log).collect()
    }

    /// Whether the launcher killed the rank that reported this error. A stack may request that kill and then return,
    /// so how far the rank got afterwards is chance.
    fn was_cut_short(&self, finding: &Finding) -> bool {
        let rank = finding.rank.and_then(|rank| self.result.ranks.get(rank.0 as usize));
        finding.outcome == Outcome::Reported && rank.is_some_and(|it| it.ended_by == EndedBy::Launcher)
    }

    /// Whether the rank of `finding` was cut short, and its last lines were also printed by the rank of `like` in
    /// `other`.
    fn stopped_on_the_way(&self, finding: &Finding, other: &Self, like: &Finding) -> bool {
        let printed = || BTreeSet::from_iter(other.own_lines(like.rank).flatten().map(|it| other.word(it).0));
        let last = self.last_lines(finding.rank).into_iter().map(|(normalized, _)| normalized);
        self.was_cut_short(finding) && BTreeSet::from_iter(last).is_subset(&printed())
    }

    /// Describes an error message on any rank that the `earlier` run did not print.
    fn new_error_message(&self, earlier: &Self) -> Option<String> {
        let error_messages = |run: &Self| {
            let lines = run.own_lines(None).flatten().filter(|line| ERROR_MESSAGE.is_match(line));
            Lines::from_iter(lines.map(|line| run.word(line)))
        };
        let known =
            BTreeSet::from_iter(error_messages(earlier).into_iter().map(|(normalized, _)| normalized));
        let (_, text) =
            error_messages(self).into_iter().find(|(normalized, _)| !known.contains(normalized))?;
        Some(format!("the program now prints {text:?}"))
    }
}
