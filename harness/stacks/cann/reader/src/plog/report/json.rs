//! The summary as JSON lines. No object has the key `attr`, which marks a memory record.

use std::io::{self, Write};

use rankle_text::output::json_line;
use serde::Serialize;
use serde_json::json;

use super::Report;

impl Report<'_> {
    /// Writes one object per line, each with its kind under the key `summary`.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let run = self.run;
        for process in run.processes() {
            let about = json!({"pid": process.pid, "name": process.name, "folder": *process.folder,
                "measured": !process.rows.is_empty(), "errors": process.errors, "chain": process.chain});
            line(out, "process", about, ())?;
            for row in &process.rows {
                let hint = row.amount.unequal_counts().is_some();
                line(out, "row", json!({"pid": process.pid, "unequal_counts": hint}), row)?;
            }
        }
        run.devices().iter().try_for_each(|device| line(out, "device", device, ()))?;
        run.against(&self.reference)
            .iter()
            .try_for_each(|comparison| line(out, "reference", comparison, ()))?;
        self.fits().iter().try_for_each(|fit| line(out, "capacity", fit, ()))?;
        let changes = self.baseline.and_then(|baseline| run.compare(baseline)).unwrap_or_default();
        for (position, change) in changes.iter().enumerate() {
            let suspect = position == 0 && change.grew();
            line(out, "change", change, json!({"factor": change.factor(), "suspect": suspect}))?;
        }
        run.first_error.iter().try_for_each(|error| line(out, "first_error", error, ()))?;
        run.messages.iter().try_for_each(|(place, message)| line(out, "message", place, message))?;
        for (side, summary) in self.sides() {
            for record in &summary.unreadable {
                line(out, "unreadable", json!({"of": side}), record)?;
            }
            for (file, reason) in &summary.skipped {
                line(out, "skipped", json!({"of": side, "file": file, "reason": reason}), ())?;
            }
            line(out, "totals", json!({"of": side, "measured": summary.measured()}), summary.counts)?;
        }
        Ok(())
    }
}

/// Writes the fields of `some` and `more` as one object.
fn line(out: &mut dyn Write, summary: &str, some: impl Serialize, more: impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a, A, B> {
        summary: &'a str,
        #[serde(flatten)]
        some: A,
        #[serde(flatten)]
        more: B,
    }
    json_line(out, &Line { summary, some, more })
}
