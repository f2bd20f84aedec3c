//! Cases by toolchains, in one table for each suite.

use std::collections::BTreeSet;

use maud::{Markup, html};
use rankle::{Evidence, Layer, Outcome, Verdict};

use super::{breakable, link, symbol};
use crate::cell::Cell;
use crate::change::Kind;
use crate::report::Change;
use crate::{Report, grouped, pairing};

/// A result, or the gap that a missing one has left.
pub struct Square<'a> {
    pub cell: &'a Cell<'a>,
    pub change: Option<Kind>,
}

impl Square<'_> {
    /// Whether the square is worth showing. Most cases are meant for only some stacks, so an unchanged skip is not.
    fn is_notable(&self) -> bool {
        self.cell.ran() || self.change.is_some()
    }
}

pub fn of_report(report: &Report) -> Markup {
    let first_kind = |changes: Vec<&Change>| changes.first().map(|change| change.kind);
    let present = report.cells.iter().zip(report.changes_by_cell().into_iter().map(first_kind));
    let missing = report.changes.iter().filter(|change| change.now.is_none());
    let missing = missing.map(|change| (report.subject(change), Some(change.kind)));
    let squares = present.chain(missing).map(|(cell, change)| Square { cell, change });
    render("All results", squares.collect(), report.against.is_some())
}

/// Renders the tables. `compared` says whether there is a baseline, without which no square can have changed.
pub fn render(title: &str, mut squares: Vec<Square>, compared: bool) -> Markup {
    squares.sort_by_cached_key(|square| (&square.cell.worst.case, square.cell.label()));
    let some_news = squares.iter().any(Square::is_notable);
    let suites = grouped(&squares, |square| square.cell.suite());
    html! {
        @if !suites.is_empty() {
            section #results {
                h2 { (title) }
                (filter(&squares, compared, some_news))
                @for squares in &suites { (table(squares, some_news)) }
            }
        }
    }
}

fn filter(squares: &[Square], compared: bool, some_news: bool) -> Markup {
    let present = || squares.iter().filter(|it| it.change != Some(Kind::Missing)).map(|square| square.cell);
    let evidence = BTreeSet::from_iter(present().flat_map(Cell::evidence));
    let verdicts = BTreeSet::from_iter(present().flat_map(|cell| &cell.results).map(|result| result.verdict));
    let keywords = Verdict::ALL.iter().map(|it| it.name());
    let keywords = keywords.chain(Outcome::ALL.iter().map(|it| it.name()));
    let keywords = Vec::from_iter(keywords.chain(Evidence::ALL.iter().map(|it| it.name())));
    html! {
        form #filter hidden role="search" data-keywords=(keywords.join(" ")) {
            input name="words" type="search" aria-label="Filter" autocomplete="off"
                autocapitalize="off" spellcheck="false"
                placeholder="Case, toolchain, outcome or call";
            select name="show" aria-label="Results to show" {
                @if some_news { option value="news" { "All but skips" } }
                option value="" { "All" }
                @if compared { option value="changed" { "Changed" } }
                option value="attention" { "Needs attention" }
                @for verdict in verdicts { option value=(verdict) { "Verdict: " (verdict) } }
            }
            select name="evidence" aria-label="Evidence" {
                option value="" { "Any evidence" }
                @for evidence in evidence { option value=(evidence) { (evidence) } }
            }
            output #count aria-live="polite" {}
            button #show-hidden type="button" hidden {}
            span.keys { kbd { "/" } " filter " kbd { "←↑↓→" } " move " kbd { "Enter" } " open " kbd { "Esc" } " close" }
            ul #skip-reasons {}
        }
    }
}

fn table(squares: &[&Square], hides_skips: bool) -> Markup {
    let mut columns = grouped(squares.iter().copied(), |square| square.cell.toolchain());
    columns.sort_by_cached_key(|column| pairing::order(column[0].cell.toolchain()));
    let is_hidden = |squares: &[&Square]| hides_skips && !squares.iter().any(|square| square.is_notable());
    let columns =
        Vec::from_iter(columns.iter().map(|column| (column[0].cell.toolchain(), is_hidden(column))));
    let rows = grouped(squares.iter().copied(), |it| (&it.cell.worst.case, &it.cell.worst.variant));
    html! {
        div.suite hidden[is_hidden(squares)] { div.scroller { table.grid {
            thead { tr {
                th scope="col" { (squares[0].cell.suite()) }
                @for (toolchain, hidden) in &columns {
                    th scope="col" hidden[*hidden] { @for part in toolchain.split_inclusive('+') { span { (part) } } }
                }
            } }
            tbody { @for row in &rows {
                @let ran = row.iter().filter(|square| square.cell.ran());
                @let evidence = BTreeSet::<Evidence>::from_iter(ran.flat_map(|square| square.cell.evidence()));
                @let layer = common_layer(row);
                @let first = row[0].cell.worst;
                tr hidden[is_hidden(row)] data-case=(first.case) data-variant=(first.variant) {
                    th scope="row" {
                        (row_name(row[0].cell)) " "
                        @for evidence in &evidence { span class={ "evidence " (evidence) } { (evidence) } }
                        @if let Some(layer) = layer { " " span.evidence.virtual { (layer.description()) } }
                    }
                    @for (toolchain, hidden) in &columns {
                        td hidden[*hidden] {
                            @if let Some(it) = row.iter().find(|square| square.cell.toolchain() == *toolchain) {
                                (square(it, evidence.len() > 1, layer.is_none()))
                            }
                        }
                    }
                }
            } }
        } } }
    }
}

/// The layer of ROCm on which all of a row ran, if it is one. Naming it only once leaves room for more toolchains.
fn common_layer(row: &[&Square]) -> Option<Layer> {
    let mut layers = row.iter().filter(|square| square.cell.ran()).map(|square| square.cell.worst.layer());
    let first = layers.next()?;
    first.filter(|_| layers.all(|layer| layer == first))
}

/// Renders a case's name. On a narrow screen the suite is hidden, since the table's heading has it.
fn row_name(cell: &Cell) -> Markup {
    let label = cell.label();
    let (suite, name) = label.split_at(cell.worst.case.find("::").map_or(0, |place| place + "::".len()));
    html! { span.prefix { (suite) } (breakable(name)) }
}

/// Lists every outcome of any repeat, for the filter. A result's own outcome is only the worst of them.
fn outcomes(cell: &Cell) -> Option<String> {
    let judged = cell.results.iter().filter(|result| result.outcome.is_some());
    let outcomes = BTreeSet::from_iter(judged.flat_map(|result| {
        let found = result.findings.iter().map(|finding| finding.outcome);
        found.chain(result.outcome).chain(result.leaks.first().map(|_| Outcome::Leak))
    }));
    (!outcomes.is_empty()).then(|| Vec::from_iter(outcomes.into_iter().map(Outcome::name)).join(" "))
}

fn square(square: &Square, names_evidence: bool, names_layer: bool) -> Markup {
    let (cell, verdict) = (square.cell, square.cell.worst.verdict);
    let is_missing = square.change == Some(Kind::Missing);
    let mut tags = if is_missing { vec!["missing"] } else { vec![verdict.name()] };
    tags.extend(cell.evidence().into_iter().map(Evidence::name));
    tags.extend(square.is_notable().then_some("news"));
    tags.extend((cell.needs_attention() && !is_missing).then_some("attention"));
    tags.extend(
        square.change.iter().flat_map(|kind| ["changed", if kind.fails() { "worse" } else { "harmless" }]),
    );
    let flag = square.change.map(|kind| match kind {
        Kind::Regression => "▲ worse",
        Kind::LeakGrew => "▲ grew",
        Kind::MoreFrequent => "▲ more often",
        Kind::NowSkipped => "▲ ran before",
        Kind::Missing => "▲ missing",
        Kind::NowVirtual => "▲ was hardware",
        Kind::Fix => "▼ better",
        Kind::Accepted => "accepted",
        Kind::Quarantined => "quarantined",
        Kind::Different => "changed",
        Kind::New => "new",
    });
    html! {
        @if is_missing {
            span class={ "cell " (tags.join(" ")) } { em { (flag.unwrap_or_default()) } }
        } @else {
            a class={ "cell " (tags.join(" ")) } href=(link(cell)) data-outcomes=[outcomes(cell)] {
                i aria-hidden="true" { (symbol(verdict)) }
                b { (verdict) }
                span {
                    @if let Some(outcome) = cell.worst.outcome { " " (outcome) }
                    @if cell.results.len() > 1 { " " (cell.like_worst()) "/" (cell.results.len()) }
                    @if names_evidence && verdict != Verdict::Skip { " · " (cell.evidence_text()) }
                    @if let Some(layer) = cell.worst.layer().filter(|_| names_layer) { " · " (layer.description()) }
                }
                @if let Some(flag) = flag { " " em { (flag) } }
            }
        }
    }
}
