//! What interpreted kernels did, and how far the interpreter is trusted.

use rankle_device_model::{KernelFault, KernelFaultKind, RankKernelFault};

use super::{Finding, FindingKind, Observations, Outcome};
use crate::frames::readable;
use crate::text::excerpt;
use crate::{ControlResult, Frame, Rank, Record};

/// What a frame of a kernel has as its library.
const DEVICE_CODE: &str = "device code";

/// Reports the kernels that were stopped, whether or not the program has noticed.
pub fn check(record: &Record, seen: &mut Observations) {
    for RankKernelFault { rank, fault } in record.kernel_faults() {
        let KernelFault { kernel, function, kind, detail } = fault;
        let (function, kernel, detail) = (readable(function), readable(kernel), excerpt(detail));
        let of_rank = rank.map_or(String::new(), |rank| format!(" of rank {rank}"));
        let within = if function == kernel { String::new() } else { format!(", in {function}") };
        let kind = match kind {
            KernelFaultKind::Unsupported => {
                let text =
                    format!("the interpreter cannot run the kernel {kernel}{of_rank}: {detail}{within}");
                // It comes first, since whatever else went wrong may have followed from it.
                seen.inconclusive.insert(0, text);
                continue;
            }
            KernelFaultKind::InvalidWrite => FindingKind::Overrun,
            _ => FindingKind::KernelFault,
        };
        let text = format!("the kernel {kernel}{of_rank} was stopped: {detail}{within}");
        let frame = |name| Frame { function: Some(name), library: DEVICE_CODE.into(), ..Frame::default() };
        let mut frames = vec![frame(function), frame(kernel.clone())];
        frames.dedup();
        seen.add(Finding { kernel: Some(kernel), frames, ..Finding::new(kind, rank.map(Rank), text) });
    }
}

impl Finding {
    /// Whether it is about a kernel that was stopped.
    pub(crate) fn is_of_kernel(&self) -> bool {
        self.kernel.is_some()
    }

    /// Whether a mistake of an interpreter could be all that is behind it.
    fn is_wrong_data(&self) -> bool {
        use FindingKind::{FailedCheck, Overrun, WrongData, WrongOutput};
        matches!(self.kind, Some(WrongData | Overrun | WrongOutput | FailedCheck)) && !self.is_of_kernel()
    }
}

impl Observations {
    /// The first finding of wrong data, if the job ran interpreted kernels.
    pub fn interpreted_wrong_data(&self, record: &Record) -> Option<&Finding> {
        self.findings.iter().find(|finding| record.ran_kernels() && finding.is_wrong_data())
    }

    /// Lets wrong data from interpreted kernels count only beside a clean control, and under two orders of warps.
    pub fn doubt_interpreter(&mut self, record: &Record, control: &ControlResult) {
        let Some(finding) = self.interpreted_wrong_data(record) else { return };
        let lack = match (&control.record, &control.reason) {
            (None, Some(reason)) => format!("there is no control: {reason}"),
            (_, Some(_)) if record.case.faults.is_empty() => {
                "the control is not clean; with no fault, look first for a missing synchronisation".into()
            }
            (_, Some(_)) => "the control is not clean".into(),
            _ if record.other_orders.iter().any(|order| order.has_wrong_data) => return,
            _ if record.other_orders.is_empty() => "no other order of warps was tried".into(),
            _ => "it does not show under other orders of warps".into(),
        };
        let doubt =
            format!("{}; that may be the doing of the kernels' interpreter, and {lack}", finding.text);
        // A hang or a stopped kernel proves something by itself.
        if self.has(Outcome::Hang) || self.findings.iter().any(Finding::is_of_kernel) {
            self.findings.retain(|finding| !finding.is_wrong_data());
            self.warnings.push(doubt);
        } else {
            self.inconclusive.push(doubt);
        }
    }
}
