//! A report as Markdown, short enough for a job's summary or a comment.

use std::collections::BTreeMap;

use rankle::privacy::{Anonymizer, Author, Mask};
use rankle::{Record, Verdict};
use rankle_text::output::printable;

use crate::cell::Cell;
use crate::history::Past;
use crate::report::Change;
use crate::{Report, clipped, pairing};

const MOST_ENTRIES: usize = 25;
const MOST_NAMES: usize = 8;
const MOST_LEAK_STACKS: usize = 2;
const MOST_CALLERS: usize = 3;
const LONGEST_TEXT: usize = 400;

/// Whether a file that begins with `start` was written by [`render`]: it has a headline, then folders and a tally.
pub fn is_report(start: &str) -> bool {
    let mut parts = start.split("\n\n");
    let is_count = |count: &str| {
        count == "no results"
            || count.split_once(' ').is_some_and(|(number, verdict)| {
                number.parse::<u64>().is_ok() && verdict.parse::<Verdict>().is_ok()
            })
    };
    let is_headline =
        parts.next().is_some_and(|it| it.starts_with("# Passed: ") || it.starts_with("# Failed: "));
    let tally = parts.next().and_then(|it| it.strip_prefix('`')?.rsplit_once("`: ")?.1.strip_suffix('.'));
    is_headline && tally.is_some_and(|tally| tally.split(", ").all(is_count))
}

/// Renders the report. The text is meant for pasting, so home folders, users and hosts are masked.
pub fn render(report: &Report) -> String {
    let against =
        report.against.map_or(String::new(), |against| format!(" against {}", code(&against.name())));
    let mut parts = vec![
        format!("# {}: {}", report.status(), report.headline()),
        format!("{}{against}: {}.", code(&report.runs.name()), crate::terminal::tally(&report.runs.results)),
    ];
    let problems = report.problems.iter().map(|it| format!("{}: {}", code(&it.title), code(&it.reason)));
    parts.extend(list("Results are missing", problems));
    let attention = report.attention();
    let (bad, harmless): (Vec<_>, Vec<_>) = report.sections().into_iter().partition(|it| it.kind.fails());
    let of_section = |it: &crate::report::Section| {
        list(&it.title, it.entries.iter().map(|changes| entry(report, changes)))
    };
    parts.extend(bad.iter().filter_map(of_section));
    let cells = attention.iter().map(|cell| format!("{}: {cell}{}", heading(cell), details(report, cell)));
    parts.extend(list(&report.attention_title(attention.len()), cells));
    parts.extend(harmless.iter().filter_map(of_section));
    parts.extend(list(&report.stale_title(), report.stale_entries().iter().map(|line| code(line))));
    parts.extend((!report.cells.is_empty()).then(|| table(report)));
    parts.extend(list("Since the baseline", report.versions().iter().map(|it| code(&it.to_string()))));
    parts.extend(list("Notes", report.notes.iter().map(|note| code(note))));
    anonymizer(report).mask(&parts.join("\n\n")) + "\n"
}

/// Builds an anonymizer for the current user and for the authors of the quoted results.
fn anonymizer(report: &Report) -> Anonymizer {
    let mut anonymizer = Anonymizer::default();
    anonymizer.add_author(&Author::here());
    let sections = report.sections();
    let changed = sections.iter().flat_map(|section| section.entries.iter().take(MOST_ENTRIES));
    let quoted =
        report.attention().into_iter().take(MOST_ENTRIES).chain(changed.map(|it| report.subject(it[0])));
    for result in quoted.map(|cell| cell.worst) {
        result.ranks.iter().flat_map(|rank| &rank.node).for_each(|node| anonymizer.add_host(node));
        result.record.iter().flat_map(Record::load).for_each(|record| record.add_names_to(&mut anonymizer));
    }
    anonymizer
}

fn list(title: &str, items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let more = items.len().checked_sub(MOST_ENTRIES).filter(|more| *more > 0);
    let items = items.take(MOST_ENTRIES).chain(more.map(|more| format!("and {more} more")));
    let items = Vec::from_iter(items.map(|item| format!("- {item}")));
    (!items.is_empty()).then(|| format!("## {title}\n\n{}", items.join("\n")))
}

fn entry(report: &Report, changes: &[&Change]) -> String {
    let (first, cell) = (changes[0], report.subject(changes[0]));
    let versions = first.versions_text().map_or(String::new(), |versions| format!(", {}", code(&versions)));
    let what = format!("{}{versions}", code(&first.text));
    if changes.len() == 1 {
        let details = if first.kind.is_coverage() { String::new() } else { details(report, cell) };
        return format!("{}: {what}{details}", heading(cell));
    }
    let names = Vec::from_iter(changes.iter().take(MOST_NAMES).map(|it| code(&report.subject(it).label())));
    let more = if changes.len() > MOST_NAMES { ", ..." } else { "" };
    format!(
        "**{} cases** on {}: {what}\n  - {}{more}",
        changes.len(),
        code(cell.toolchain()),
        names.join(", ")
    )
}

fn heading(cell: &Cell) -> String {
    format!("**{}** on {} ({})", code(&cell.label()), code(cell.toolchain()), cell.evidence_text())
}

fn details(report: &Report, cell: &Cell) -> String {
    let past = report.past(cell).filter(|_| report.series(cell).is_some_and(|series| series.is_red()));
    let past = past.iter().flat_map(Past::rows);
    let rows =
        cell.worst.cause_rows().chain(past).map(|(name, text)| format!("\n  - {name}: {}", span(&text)));
    let again = cell.worst.rerun.iter().map(|command| format!("\n  - again: {}", span(command)));
    let stacks = cell.worst.leak_stacks().into_iter().take(MOST_LEAK_STACKS).map(|shown| {
        let callers = shown.stack.frames.iter().skip(1).take(MOST_CALLERS);
        let callers = String::from_iter(callers.map(|frame| format!(", from {}", code(&frame.to_string()))));
        format!("\n  - leak: {}{callers}", code(&shown.to_string()))
    });
    format!("\n  - {}{}", code(&cell.worst.reason), String::from_iter(stacks.chain(rows).chain(again)))
}

fn table(report: &Report) -> String {
    let mut rows = BTreeMap::<_, (BTreeMap<Verdict, usize>, std::collections::BTreeSet<_>)>::new();
    for cell in &report.cells {
        let (counts, evidence) =
            rows.entry((pairing::order(cell.toolchain()), cell.toolchain())).or_default();
        cell.results.iter().for_each(|result| *counts.entry(result.verdict).or_default() += 1);
        evidence.extend(cell.evidence().into_iter().filter(|_| cell.ran()).map(rankle::Evidence::name));
        evidence.extend(cell.worst.layer().map(rankle::Layer::description));
    }
    let verdicts = Vec::from_iter(report.tally().into_keys());
    let names = String::from_iter(verdicts.iter().map(|verdict| format!(" {verdict} |")));
    let rows = rows.into_iter().map(|((_, toolchain), (counts, evidence))| {
        let counts = verdicts.iter().map(|verdict| format!(" {} |", counts.get(verdict).unwrap_or(&0)));
        // In a table a bar ends the cell even within a code span, and renderers differ on how to escape one.
        let name = code(&toolchain.replace('|', "\u{a6}"));
        format!("\n| {name} | {} |{}", Vec::from_iter(evidence).join(", "), String::from_iter(counts))
    });
    let rule = "--:|".repeat(verdicts.len());
    format!("## Results\n\n| Toolchain | Evidence |{names}\n|---|---|{rule}{}", String::from_iter(rows))
}

fn code(text: &str) -> String {
    span(&clipped(text, LONGEST_TEXT))
}

/// Wraps `text` in a code span, the only place where it cannot become markup, a link or a mention.
fn span(text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("a *b* <i> @c", "`a *b* <i> @c`")]
    #[case("`a`` [b](c)", "``` `a`` [b](c) ```")]
    #[case("a\n\n# b", r"`a\n\n# b`")]
    #[case("", "`  `")]
    fn text_cannot_leave_its_span(#[case] text: &str, #[case] span: &str) {
        assert_eq!(super::span(text), span);
    }
}
