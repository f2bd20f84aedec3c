//! A report as one self-contained page. Without JavaScript it lacks only the filter and the keyboard shortcuts.

mod date;
mod detail;
mod expected;
mod frame;
mod grid;
mod history;
mod logs;
mod overview;
mod plot;
mod releases;
mod trends;
mod unprintable;

use maud::{Markup, html};
use rankle::Verdict;

pub use self::frame::is_report;
pub(crate) use self::frame::page;
pub use self::history::render as render_history;
use crate::Report;
use crate::cell::Cell;

pub fn render(report: &Report) -> String {
    let body = html! {
        main {
            (overview::render(report))
            (grid::of_report(report))
            @if let Some(history) = report.history { (releases::render(history)) }
        }
        (detail::render_all(report))
    };
    page(&format!("{}: {}", report.status(), report.headline()), &body)
}

/// Each verdict has a shape and a word as well as a colour.
fn symbol(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✓",
        Verdict::Known => "◆",
        Verdict::Fail => "✕",
        Verdict::Fixed => "★",
        Verdict::Inconclusive => "?",
        Verdict::Skip => "–",
    }
}

fn badge(verdict: Verdict, text: impl maud::Render) -> Markup {
    html! { span class={ "badge " (verdict) } { i aria-hidden="true" { (symbol(verdict)) } (text) } }
}

fn state(cell: &Cell) -> Markup {
    badge(cell.worst.verdict, cell.to_string())
}

fn evidence(cell: &Cell) -> Markup {
    html! {
        @for evidence in cell.evidence() { span class={ "evidence " (evidence) } { (evidence) } }
        @if let Some(layer) = cell.worst.layer() { span.evidence.virtual { (layer.description()) } }
    }
}

fn link(cell: &Cell) -> String {
    format!("#{}", cell.anchor())
}

/// Renders a name with line break opportunities after its separators.
fn breakable(name: &str) -> Markup {
    html! { @for (place, part) in name.split_inclusive(['_', '/']).enumerate() { @if place > 0 { wbr; } (part) } }
}

/// Renders each word of `command` in its own box, so that a line cannot break between the dashes of an option.
fn words(command: &str) -> Markup {
    html! { @for (place, word) in command.split(' ').enumerate() { @if place > 0 { " " } span { (word) } } }
}
