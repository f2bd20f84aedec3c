//! Compares the device memory in CANN's logs with the formulas of its manual, most of which are about HCCL.

use rankle_formats::plog::{Reference, module_id};

use super::StackHooks;
use super::cann::plog;
use crate::check::Observations;
use crate::workload::Workload;
use crate::{Bytes, FindingKind, Record};

/// What a communicator takes beyond the manual's formula, if the vector cores run its operators.
const AIV_BUFFERS: u64 = 40 << 20;

pub struct Hooks;

impl StackHooks for Hooks {
    fn check(&self, record: &Record, seen: &mut Observations) {
        let Some(summary) = plog::summary(record) else { return };
        if summary.counts.unreadable > 0 {
            let count = summary.counts.unreadable;
            seen.warnings
                .push(format!("{count} records of CANN's logs could not be read; `rankle plog` shows them"));
        }
        let reference = reference(record);
        let mut comparisons = summary.against(&reference);
        if record.env.get("HCCL_OP_EXPANSION_MODE").is_some_and(|mode| mode == "AIV") {
            let of_hccl = comparisons.iter_mut().filter(|comparison| comparison.module_id == module_id::HCCL);
            of_hccl.for_each(|comparison| {
                comparison.reference += u64::from(reference.communicators) * AIV_BUFFERS
            });
        }
        let hccl = comparisons.iter().find(|comparison| comparison.module_id == module_id::HCCL);
        let describe = |module: &str, peak: u64, reference: u64| {
            let (peak, reference) = (Bytes(peak).rounded(), Bytes(reference).rounded());
            format!("{module} held up to {peak} on a device, where CANN's manual gives {reference}")
        };
        let far_above = comparisons.iter().filter(|comparison| comparison.far_above);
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
                    seen.inconclusive.push(format!("the buffers were not all in use: {text}"));
                }
                None if seen.findings.is_empty() => {
                    seen.inconclusive.push("the logs have no memory statistics for HCCL".into())
                }
                _ => {}
            }
        }
    }
}

/// Collects the job's inputs to the manual's formula. If `HCCL_BUFFSIZE` is not in the record, the log supplies it.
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
