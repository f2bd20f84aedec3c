//! A report as one page that loads nothing and works offline. Without its script it lacks only the filter
//! and the keys.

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
    html! { @for evidence in cell.evidence() { span class={ "evidence " (evidence) } { (evidence) } } }
}

fn link(cell: &Cell) -> String {
    format!("#{}", cell.anchor())
}

/// A name that can be broken over lines after its separators, and so need not be within a word.
fn breakable(name: &str) -> Markup {
    html! { @for (place, part) in name.split_inclusive(['_', '/']).enumerate() { @if place > 0 { wbr; } (part) } }
}

/// Each word is a box of its own, so that a line does not break between the dashes of an option.
fn words(command: &str) -> Markup {
    html! { @for (place, word) in command.split(' ').enumerate() { @if place > 0 { " " } span { (word) } } }
}
