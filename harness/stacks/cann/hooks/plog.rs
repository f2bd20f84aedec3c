//! What CANN's logs say about a job on NPUs: whose memory it was, and where its errors began.

use std::collections::BTreeMap;

use rankle_formats::plog::Summary;
use serde_json::Value;

use crate::text::excerpt;
use crate::{Bytes, DeviceKind, Record};

pub fn summary(record: &Record) -> Option<Summary> {
    record.case.device.as_ref().filter(|device| device.kind == DeviceKind::Ascend)?;
    let mut summary = Summary::default();
    for log in record.ranks.iter().flat_map(|rank| &rank.logs) {
        summary.add_stream(&log.path.to_string_lossy(), log.text.as_bytes(), &mut |_| ()).ok()?;
    }
    Some(summary)
}

/// Returns notes for the result. They change no verdict, because healthy jobs log errors too.
pub fn notes(record: &Record, control: Option<&Record>) -> BTreeMap<String, Value> {
    let Some(run) = summary(record) else { return BTreeMap::new() };
    let mut peaks = BTreeMap::<&str, u64>::new();
    for usage in run.processes().flat_map(|process| process.usage()).filter(|usage| usage.dev.is_some()) {
        let peak = peaks.entry(usage.module).or_default();
        *peak = usage.held.peak.max(*peak);
    }
    let peaks =
        Vec::from_iter(peaks.iter().map(|(module, peak)| format!("{module} {}", Bytes(*peak).rounded())));
    let peaks = if peaks.is_empty() { "not measured".into() } else { peaks.join(", ") };

    let changes = control.and_then(summary).and_then(|control| run.compare(&control)).unwrap_or_default();
    let grown = changes.first().filter(|change| change.grew()).map(|change| {
        let before = Bytes(change.baseline_peak.unwrap_or_default()).rounded();
        format!("{}, from {before} to {}", change.module, Bytes(change.peak).rounded())
    });
    let first_error =
        run.first_error.as_ref().map(|error| excerpt(&format!("{}: {}", error.module, error.message)));
    let notes = [
        ("plog peaks", Some(peaks)),
        ("plog grew since the control", grown),
        ("plog first error", first_error),
    ];
    notes.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?.into()))).collect()
}
