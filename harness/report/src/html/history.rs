//! A history as one page: what is open, each suite across all releases, and a panel of plots for each case.

use maud::{Markup, html};

use super::detail::{LONGEST_TEXT, command, row, top};
use super::grid::{self, Square};
use super::overview::{age, heading, list, not_found, notes};
use super::{link, page, trends};
use crate::cell::Cell;
use crate::clipped;
use crate::history::{History, Past, Series};

pub fn render(history: &History) -> String {
    let all = Vec::from_iter(history.all().into_iter().map(|series| (series, series.latest.cell())));
    let open = history.open();
    let squares =
        all.iter().map(|(series, cell)| Square { cell, change: series.failure().map(|(kind, _)| *kind) });
    let body = html! {
        main {
            (not_found())
            header class=(if open.is_empty() { "passed" } else { "failed" }) {
                p.runs { b { "rankle" } " history from " code { (history.nights.first().map_or("", |it| it)) } }
                h1 { strong { "History:" } " " (history.headline()) }
            }
            @if !open.is_empty() {
                (list("bad", "Open", open.iter().map(|series| html! {
                    @let cell = series.latest.cell();
                    a.entry href=(link(&cell)) {
                        (heading(&cell)) span.what { (series.summary()) } (age(Some(Past::of(series, history))))
                    }
                })))
            }
            (notes(history.notes()))
            (grid::render("The latest result on each release", squares.collect(), false))
        }
        @for (series, cell) in &all { (panel(series, cell, history)) }
    };
    page(&format!("History: {}", history.headline()), &body)
}

fn panel(series: &Series, cell: &Cell, history: &History) -> Markup {
    html! { aside.panel id=(cell.anchor()) tabindex="-1" {
        (top(cell))
        p.why { (clipped(&cell.worst.reason, LONGEST_TEXT)) }
        (trends::render(series, history))
        dl {
            (row("Accepted", cell.worst.amendment.as_ref().map(|it| clipped(&it.to_string(), LONGEST_TEXT))))
            (row("Run again", cell.worst.rerun.as_deref().map(command)))
        }
    } }
}
