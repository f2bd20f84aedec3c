//! A history as JSON lines: the present state of each case.

use std::io::{self, Write};

use rankle_text::output::json_line;
use serde_json::json;

use super::{History, Past};

pub fn write(history: &History, out: &mut dyn Write) -> io::Result<()> {
    history.present().into_iter().try_for_each(|series| {
        let (cell, past) = (series.latest.cell(), Past::of(series, history));
        let line = json!({
            "case": cell.worst.case,
            "variant": cell.worst.variant,
            "toolchain": cell.toolchain(),
            "evidence": cell.worst.evidence,
            "layer": cell.worst.layer(),
            "outcome": cell.outcome,
            "verdict": cell.worst.verdict,
            "fails": series.is_red(),
            "night": history.nights[series.latest.night],
            "since": past.since,
            "last_good": past.last_good,
            "versions": past.versions,
            "bisect": past.bisect,
        });
        json_line(out, &line)
    })
}
