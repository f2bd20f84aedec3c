//! A report as one page that loads nothing and works offline. Without its script it lacks only the filter
//! and the keys.

mod detail;
mod grid;
mod logs;
mod overview;
mod plot;

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rankle::Verdict;
use rankle_formats::output::printable;
use sha2::{Digest, Sha256};

use crate::Report;
use crate::cell::Cell;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Whether a file that starts so is a page that [`render`] wrote.
pub fn is_report(start: &str) -> bool {
    start.starts_with("<!DOCTYPE html><html lang=\"en\"><head>") && start.contains(" · rankle</title><style>")
}

pub fn render(report: &Report) -> String {
    let hash = |text: &str| base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    );
    let content = html! {
        main {
            (overview::render(report))
            (grid::render(report))
        }
        (detail::render_all(report))
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                title { (report.status()) ": " (report.headline()) " · rankle" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                // Markup is escaped by now. This makes control characters and marks that reorder text visible.
                (PreEscaped(printable(&content.0)))
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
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
