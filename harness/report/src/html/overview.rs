//! The top of the page: whether the report passes, and what changed.

use maud::{Markup, html};

use super::{badge, date, evidence, link, state, words};
use crate::cell::Cell;
use crate::change::Kind;
use crate::history::Past;
use crate::report::{Against, Change, Section};
use crate::{Report, Runs, clipped, counted};

/// Items beyond this many are folded, so that the next list stays in sight.
const MOST_UNFOLDED: usize = 6;
const LONGEST_REASON: usize = 300;

pub fn render(report: &Report) -> Markup {
    let (bad, harmless): (Vec<_>, Vec<_>) = report.sections().into_iter().partition(|it| it.kind.fails());
    let (attention, versions) = (report.attention(), report.versions());
    let tone = match (report.passes(), report.against) {
        (false, _) => "failed",
        (true, Some(_)) => "passed",
        // Green would suggest that nothing got worse, which only a baseline can tell.
        (true, None) => "undecided",
    };
    html! {
        (not_found())
        header class=(tone) {
            p.runs {
                b { "rankle" } " " (name_and_date(report.runs))
                @match report.against {
                    Some(Against::Baseline(baseline)) => { " against " (name_and_date(baseline)) }
                    Some(accepted) => { " against " (accepted.name()) }
                    None => {}
                }
            }
            h1 { strong { (report.status()) ":" } " " (report.headline()) }
            @if report.against.is_none() && report.history.is_some() {
                p.uncompared { "Nothing was compared, since no earlier night is beside this one." }
            } @else if report.against.is_none() {
                p.uncompared {
                    "Nothing was compared, since this report has no baseline. To see what changed, use "
                    code { "rankle report --baseline" } "."
                }
            }
            p.tally {
                @for (verdict, count) in report.tally() {
                    a href={ "?show=" (verdict) "#results" } { (badge(verdict, format!("{count} {verdict}"))) } " "
                }
                @if !versions.is_empty() { span.quiet { "Since the baseline" } }
                @for difference in &versions { " " span.versions { (difference.to_string()) } }
            }
        }
        @if !report.problems.is_empty() {
            section.changes.bad {
                h2 { "Results are missing" }
                ul { @for problem in &report.problems {
                    li.entry { b { (problem.title) } pre { @for line in problem.reason.lines() { (line) br; } } }
                } }
            }
        }
        @for it in &bad { (section(report, it)) }
        @if !attention.is_empty() {
            (list("bad", &report.attention_title(attention.len()), attention.iter().map(|cell| html! {
                a.entry href=(link(cell)) { (heading(cell)) span.what { (state(cell)) } (reason(cell)) (age(report.past(cell))) }
            })))
        }
        @for it in &harmless { (section(report, it)) }
        @if !report.stale.is_empty() {
            (list("known", &report.stale_title(), report.stale_entries().iter().map(|it| html! { div.entry { (it) } })))
        }
        (notes(&report.notes))
    }
}

/// The notice for a link to a result that is not in the report. The script fills it in and shows it.
pub fn not_found() -> Markup {
    html! { p.absent #not-found hidden role="status" {
        "The link names " code {} ", which is not in this report. " a { "Show the other results of that case" }
    } }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { @if !notes.is_empty() { ul.notes { @for note in notes { li { "Note: " (note) } } } } }
}

/// How long a case has been failing.
pub fn age(past: Option<Past>) -> Markup {
    html! { @if let Some(past) = past {
        span.reason.age {
            b { "Since " (past.since_text()) "." }
            @if let Some(good) = past.last_good_text() { " Last good on " (good) "." }
        }
        @if let Some(command) = &past.bisect { code.reason { (words(command)) } }
    } }
}

fn name_and_date(runs: &Runs) -> Markup {
    html! { code { (runs.name()) } @if let Some(date) = date::render(runs) { " of " (date) } }
}

fn section(report: &Report, section: &Section) -> Markup {
    let tone = match section.kind {
        kind if kind.fails() => "bad",
        Kind::Fix => "good",
        _ => "plain",
    };
    list(tone, &section.title, section.entries.iter().map(|changes| entry(report, changes)))
}

pub fn list(tone: &str, title: &str, mut entries: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let more = entries.len().saturating_sub(MOST_UNFOLDED);
    html! {
        section class={ "changes " (tone) } {
            h2 { (title) }
            ul { @for entry in entries.by_ref().take(MOST_UNFOLDED) { li { (entry) } } }
            @if more > 0 {
                details.more { summary { (more) " more" } ul { @for entry in entries { li { (entry) } } } }
            }
        }
    }
}

fn entry(report: &Report, changes: &[&Change]) -> Markup {
    let (first, cell) = (changes[0], report.subject(changes[0]));
    let age = age(report.past(cell).filter(|_| first.kind.fails()));
    html! {
        @if changes.len() > 1 {
            details.entry {
                summary {
                    span.name { b { (counted(changes.len(), "case", "cases")) } " on " (cell.toolchain()) }
                    (what(report, first)) (age)
                }
                ul.names { @for change in changes {
                    @let cell = report.subject(change);
                    li { @if change.now.is_some() { a href=(link(cell)) { (cell.label()) } } @else { (cell.label()) } }
                } }
            }
        } @else if first.now.is_some() {
            a.entry href=(link(cell)) {
                (heading(cell)) (what(report, first))
                @if !first.kind.is_coverage() { (reason(cell)) }
                (age)
            }
        } @else {
            div.entry { (heading(cell)) (what(report, first)) (age) }
        }
    }
}

pub fn heading(cell: &Cell) -> Markup {
    html! { span.name { b { (cell.label()) } " on " (cell.toolchain()) " " (evidence(cell)) } }
}

fn reason(cell: &Cell) -> Markup {
    html! { span.reason { (clipped(&cell.worst.reason, LONGEST_REASON)) } }
}

/// Renders the state before and after a change, and the versions that differ.
pub fn what(report: &Report, change: &Change) -> Markup {
    let now = report.subject(change);
    html! {
        span.what {
            @match report.before(change).filter(|before| change.text == crate::change::transition(before, now)) {
                Some(before) => { (state(before)) " → " (state(now)) }
                None => span { (change.text) },
            }
            @if let Some(versions) = change.versions_text() { " " span.versions { (versions) } }
        }
    }
}
