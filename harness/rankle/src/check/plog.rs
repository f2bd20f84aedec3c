//! What CANN's logs say about a job on NPUs: whose memory it was, and where its errors began.

use std::collections::BTreeMap;

use rankle_cann::plog::{Reference, Summary, module_id};
use serde_json::Value;

use super::{FindingKind, Observations};
use crate::text::excerpt;
use crate::workload::Workload;
use crate::{Bytes, DeviceKind, Record};

/// What a communicator takes beyond the manual's formula, if the vector cores run its operators.
const AIV_BUFFERS: u64 = 40 << 20;

fn summary(record: &Record) -> Option<Summary> {
    record.case.device.as_ref().filter(|device| device.kind == DeviceKind::Ascend)?;
    let mut summary = Summary::default();
    for log in record.ranks.iter().flat_map(|rank| &rank.logs) {
        summary.add_stream(&log.path.to_string_lossy(), log.text.as_bytes(), &mut |_| ()).ok()?;
    }
    Some(summary)
}

/// What the manual's formula needs to know of the job. The log says what `HCCL_BUFFSIZE` was, if we do not.
fn reference(record: &Record) -> Reference {
    let megabytes = record.env.get("HCCL_BUFFSIZE").and_then(|value| value.parse::<u32>().ok());
    let hccl_buffer = megabytes.map(|megabytes| Bytes(u64::from(megabytes) << 20));
    match &record.case.workload {
        Workload::HcclAllreduce(workload) => {
            let (communicators, peers) = (workload.communicators, record.case.ranks - 1);
            Reference {
                communicators,
                links: communicators.saturating_mul(peers),
                hccl_buffer,
                ..Reference::default()
            }
        }
        _ => Reference { hccl_buffer, ..Reference::default() },
    }
}

pub fn check(record: &Record, seen: &mut Observations) {
    let Some(summary) = summary(record) else { return };
    if summary.counts.unreadable > 0 {
        let count = summary.counts.unreadable;
        seen.warnings
            .push(format!("{count} records of CANN's logs could not be read; `rankle plog` shows them"));
    }
    let reference = reference(record);
    let mut standings = summary.against(&reference);
    if record.env.get("HCCL_OP_EXPANSION_MODE").is_some_and(|mode| mode == "AIV") {
        let of_hccl = standings.iter_mut().filter(|standing| standing.module_id == module_id::HCCL);
        of_hccl.for_each(|standing| standing.reference += u64::from(reference.communicators) * AIV_BUFFERS);
    }
    let hccl = standings.iter().find(|standing| standing.module_id == module_id::HCCL);
    let describe = |module: &str, peak: u64, reference: u64| {
        let (peak, reference) = (Bytes(peak).rounded(), Bytes(reference).rounded());
        format!("{module} held up to {peak} on a device, where CANN's manual gives {reference}")
    };
    let far_above = standings.iter().filter(|standing| standing.far_above);
    seen.warnings.extend(far_above.map(|it| describe(it.module, it.peak, it.reference)));

    if matches!(&record.case.workload, Workload::HcclAllreduce(workload) if workload.check_memory) {
        // The manual's figures are round, and its own sample is 1% under them.
        let slack = |reference: u64| reference / 10;
        match hccl {
            Some(it) if it.peak > it.reference + slack(it.reference) => {
                seen.found(FindingKind::OverBudget, None, describe(it.module, it.peak, it.reference));
            }
            Some(it) if it.peak < it.reference - slack(it.reference) => {
                let text = describe(it.module, it.peak, it.reference);
                seen.doubts.push(format!("the buffers were not all in use: {text}"));
            }
            None if seen.findings.is_empty() => {
                seen.doubts.push("the logs have no memory statistics for HCCL".into())
            }
            _ => {}
        }
    }
}

/// For the result to show. They change no verdict, because healthy jobs log errors too.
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
