//! A whole report as plain text: what changed, what needs attention, and then all results.

use rankle::Verdict;
use rankle_text::output::printable;

use crate::cell::Cell;
use crate::history::Past;
use crate::report::{Change, Section};
use crate::{Report, counted, settings};

const MOST_ENTRIES: usize = 40;
const MOST_NAMES: usize = 6;
/// If more results than this need attention, each gets only one line.
const MOST_IN_FULL: usize = 10;
/// In a report with more results than this, the tables leave out the skips.
const MOST_WITH_SKIPS: usize = 20;

pub fn render(report: &Report) -> String {
    let headline = format!("{}: {}", report.status().to_uppercase(), report.headline());
    let mut parts = vec![headline.clone()];
    for problem in &report.problems {
        let reason = problem.reason.lines().map(|line| format!("  {line}"));
        parts.push(paragraph([problem.title.clone()].into_iter().chain(reason)));
    }
    let (bad, harmless): (Vec<_>, Vec<_>) = report.sections().into_iter().partition(|it| it.kind.fails());
    parts.extend(bad.iter().map(|it| section(report, it)));
    parts.extend(attention(report));
    parts.extend(harmless.iter().map(|it| section(report, it)));
    let stale = report.stale_entries().into_iter().map(|line| format!("  {line}"));
    parts.extend(
        (!report.stale.is_empty()).then(|| paragraph([report.stale_title()].into_iter().chain(stale))),
    );

    let results = &report.runs.results;
    let all = report.cells.iter().flat_map(|cell| cell.results.iter().copied());
    let tables =
        super::tables_of(all.filter(|it| it.verdict != Verdict::Skip || results.len() <= MOST_WITH_SKIPS));
    let tables = [tables].into_iter().chain(settings::tables(results)).filter(|table| !table.is_empty());
    parts.extend(tables.map(|table| table.trim_end().to_owned()));

    let against = report.against.map_or(String::new(), |against| format!(", against {}", against.name()));
    let tally = format!("{} in {}{against}", super::tally(results), report.runs.name());
    let versions = Vec::from_iter(report.versions().iter().map(ToString::to_string)).join(", ");
    let versions = (!versions.is_empty()).then(|| format!("since the baseline: {versions}"));
    // Repeat the headline, because the end is what stays on the screen.
    parts.push(paragraph(
        report.notes.iter().map(|note| format!("note: {note}")).chain(versions).chain([tally, headline]),
    ));
    parts.join("\n\n") + "\n"
}

/// Formats the labelled facts under an entry.
pub fn detail_lines(rows: Vec<(&str, String)>) -> impl Iterator<Item = String> {
    rows.into_iter().map(|(name, text)| format!("    {name:<9} {text}"))
}

pub fn paragraph(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines.into_iter().map(|line| printable(&line))).join("\n")
}

fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("  and {} more, which --html and --junit list", count - shown))
}

fn section(report: &Report, section: &Section) -> String {
    let entries = section.entries.iter().take(MOST_ENTRIES).flat_map(|changes| entry(report, changes));
    paragraph(
        [section.title.clone()].into_iter().chain(entries).chain(more(section.entries.len(), MOST_ENTRIES)),
    )
}

fn entry(report: &Report, changes: &[&Change]) -> Vec<String> {
    let (first, cell) = (changes[0], report.subject(changes[0]));
    let what = match changes.len() {
        1 => format!(
            "{} on {} [{}]{}",
            cell.label(),
            cell.toolchain(),
            cell.evidence_text(),
            super::layer_tag(cell.worst)
        ),
        count => format!("{} on {}", counted(count, "case", "cases"), cell.toolchain()),
    };
    let mut rows = Vec::from_iter(first.versions_text().map(|versions| ("versions", versions)));
    if changes.len() > 1 {
        let names = Vec::from_iter(changes.iter().take(MOST_NAMES).map(|it| report.subject(it).label()));
        rows.push(("cases", names.join(", ") + if changes.len() > MOST_NAMES { ", ..." } else { "" }));
    } else if !first.kind.is_coverage() {
        rows.push(("reason", cell.worst.reason.clone()));
        rows.extend(cell.worst.amendment.as_ref().map(|amendment| ("accepted", amendment.to_string())));
        if first.kind.fails() {
            rows.extend(report.past(cell).iter().flat_map(Past::rows));
            let diagnosis = cell.worst.further_diagnosis();
            rows.extend(diagnosis.map(|diagnosis| ("diagnosis", diagnosis.to_owned())));
            rows.extend(cell.worst.cause_rows());
            rows.extend(cell.worst.source.clone().map(|source| ("on record", source)));
            rows.extend(cell.worst.record.as_ref().map(|record| ("record", record.display().to_string())));
            rows.extend(cell.worst.rerun.clone().map(|command| ("again", command)));
        }
    }
    if first.kind.is_coverage() && first.kind.fails() {
        rows.extend(report.past(cell).iter().flat_map(Past::rows));
    }
    [format!("  {what}: {}", first.text)].into_iter().chain(detail_lines(rows)).collect()
}

/// Renders the results that need attention. A report of one result shows it in full, whatever its verdict.
fn attention(report: &Report) -> Vec<String> {
    let past = |cell: &Cell, indent: usize| {
        let rows =
            report.past(cell).filter(|_| cell.needs_attention()).map_or(Vec::new(), |past| past.rows());
        String::from_iter(
            rows.iter().map(|(name, text)| format!("\n{:indent$}{name:<9} {}", "", printable(text))),
        )
    };
    let in_full = |cell: &Cell| cell.worst.to_string() + &past(cell, 2);
    match (&report.attention()[..], &report.cells[..]) {
        ([], [only]) if report.changes.is_empty() => vec![in_full(only)],
        ([], _) => Vec::new(),
        (cells, _) if cells.len() <= MOST_IN_FULL => [report.attention_title(cells.len())]
            .into_iter()
            .chain(cells.iter().map(|it| in_full(it)))
            .collect(),
        (cells, _) => {
            let lines = cells.iter().take(MOST_ENTRIES).map(|cell| super::line(cell.worst) + &past(cell, 14));
            let lines = [report.attention_title(cells.len())].into_iter().chain(lines);
            vec![Vec::from_iter(lines.chain(more(cells.len(), MOST_ENTRIES))).join("\n")]
        }
    }
}
