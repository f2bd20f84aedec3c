//! Each suite across all releases of a stack that have ever run it.

use maud::{Markup, html};

use super::{breakable, state};
use crate::history::{History, Releases};

pub fn render(history: &History) -> Markup {
    let all = Releases::all(history);
    html! {
        @if !all.is_empty() { h2 { "Across releases" } }
        @for releases in all { details.more.releases {
            summary { (releases.title()) }
            div { table {
                thead { tr { td {} @for toolchain in &releases.toolchains {
                    th scope="col" { @for part in toolchain.split_inclusive('+') { (part) @if part.ends_with('+') { wbr; } } }
                } } }
                tbody { @for (label, row) in &releases.rows { tr {
                    th scope="row" { (breakable(label)) }
                    @for series in row { td { @if let Some(series) = series { (state(&series.latest.cell())) } } }
                } } }
            } }
        } }
    }
}
