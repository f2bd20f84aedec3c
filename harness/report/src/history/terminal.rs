//! A history as plain text: each case's state, the suites across releases, and last what is open.

use rankle::Verdict;
use rankle_text::output::table;

use super::{History, Past, Point, Releases, Series};
use crate::terminal::{detail_lines, paragraph, tables_of};

const NIGHTS_SHOWN: usize = 20;
const LEGEND: &str = "nights, the oldest first: . pass, k known, X red, q in quarantine, - skip";

pub fn render(history: &History) -> String {
    let present = history.present();
    let mut parts = vec![states(history, &present) + LEGEND];
    for releases in Releases::all(history) {
        let all = releases.rows.iter().flat_map(|(_, row)| row.iter().flatten());
        let mut all = Vec::from_iter(all.map(|series| series.latest.cell().worst));
        // A table has its columns in the order of their first results.
        all.sort_by_key(|result| releases.toolchains.iter().position(|it| *it == result.toolchain));
        parts.push(format!("{}\n{}", paragraph([releases.title()]), tables_of(all.into_iter()).trim_end()));
    }
    for series in history.open() {
        let cell = series.latest.cell();
        let heading = format!("  {} on {}: {}", cell.label(), cell.toolchain(), series.summary());
        let rows = detail_lines(Past::of(series, history).rows());
        parts.push(paragraph(["open".to_owned(), heading].into_iter().chain(rows)));
    }
    parts.push(paragraph(
        history.notes.iter().map(|note| format!("note: {note}")).chain([history.headline()]),
    ));
    parts.join("\n\n") + "\n"
}

fn states(history: &History, present: &[&Series]) -> String {
    let row = |series: &&Series| {
        let (cell, past) = (series.latest.cell(), Past::of(series, history));
        let nights = series.points.iter().skip(series.points.len().saturating_sub(NIGHTS_SHOWN)).map(letter);
        let last_good = past.last_good_text().unwrap_or_default();
        [
            cell.label(),
            cell.toolchain().into(),
            cell.to_string(),
            nights.collect(),
            past.since.into(),
            last_good,
        ]
    };
    let mut text = Vec::new();
    let _ = table(
        &mut text,
        ["case", "toolchain", "state", "nights", "since", "last good"],
        present.iter().map(row),
    );
    String::from_utf8_lossy(&text).into_owned()
}

fn letter(point: &Point) -> char {
    match point.verdict {
        _ if point.is_red => 'X',
        Verdict::Pass | Verdict::Fixed => '.',
        Verdict::Known => 'k',
        Verdict::Fail | Verdict::Inconclusive => 'q',
        Verdict::Skip => '-',
    }
}
