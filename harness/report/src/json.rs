//! A report as JSON lines: each change, the most important first, and then a summary.

use std::io::{self, Write};

use rankle_text::output::json_line;
use serde_json::{Value, json};

use crate::Report;
use crate::cell::Cell;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for change in &report.changes {
        let subject = report.subject(change);
        let past = report.past(subject);
        let line = json!({
            "change": change.kind,
            "fails": change.kind.fails(),
            "case": subject.worst.case,
            "variant": subject.worst.variant,
            "toolchain": subject.toolchain(),
            "text": change.text,
            "versions": change.versions,
            "since": past.as_ref().map(|past| past.since),
            "last_good": past.as_ref().and_then(|past| past.last_good),
            "bisect": past.as_ref().and_then(|past| past.bisect.as_ref()),
            "before": report.before(change).map(side),
            "now": change.now.map(|_| side(subject)),
        });
        json_line(out, &line)?;
    }
    let problems = report.problems.iter();
    let problems =
        problems.map(|it| json!({"toolchain": it.toolchain, "title": it.title, "reason": it.reason}));
    let summary = json!({
        "passed": report.passes(),
        "summary": report.headline(),
        "verdicts": report.tally(),
        "versions": report.versions(),
        "problems": Vec::from_iter(problems),
        "stale": report.stale_entries(),
        "notes": report.notes,
    });
    json_line(out, &summary)
}

fn side(cell: &Cell) -> Value {
    json!({
        "toolchain": cell.toolchain(),
        "evidence": cell.worst.evidence,
        "layer": cell.worst.layer(),
        "verdict": cell.worst.verdict,
        "outcome": cell.outcome,
        "reason": cell.worst.reason,
        "repeats": cell.results.len(),
        "record": cell.worst.record.as_ref().map(|path| path.to_string_lossy()),
    })
}
