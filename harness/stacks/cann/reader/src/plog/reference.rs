//! Compares CANN's own modules with the reference usage that the vendor's manual gives for them.

use rankle_protocol::units::Bytes;
use serde::Serialize;

use super::record::{Pool, module_id};
use super::summary::Summary;

/// The manual writes MB, but its own HCCL figure is a whole number of MiB.
const MIB: u64 = 1 << 20;

/// The factor at which a peak counts as "far above", as the manual puts it. Its own good run has RUNTIME at 1.6 times
/// the reference.
pub const FAR_ABOVE: u64 = 4;

rankle_protocol::named_enum! {
    /// The two kinds of job that the manual gives figures for.
    pub enum JobKind as "kind of job" {
        /// Training in PyTorch.
        Training = "training",
        /// Inference with a model converted to OM.
        Inference = "inference",
    }
}

/// What the reference usage depends on. The defaults are those of the manual's example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reference {
    /// If `None`, each module is allowed the larger of its two figures.
    pub job: Option<JobKind>,
    /// HCCL communicators in a process.
    pub communicators: u32,
    /// HCCL links in a process; they grow with the cluster.
    pub links: u32,
    /// Operators in the graph; `None` in single-operator mode.
    pub graph_operators: Option<u32>,
    /// `HCCL_BUFFSIZE`. If `None`, what the process logged, or else HCCL's default.
    pub hccl_buffer: Option<Bytes>,
}

impl Default for Reference {
    fn default() -> Self {
        Self { job: None, communicators: 3, links: 10, graph_operators: None, hccl_buffer: None }
    }
}

impl Reference {
    /// The device memory expected of a module; `None` if the manual gives no figure.
    pub fn bytes(&self, module: u32) -> Option<u64> {
        let by_job = |training: u64, inference: u64| match self.job {
            Some(JobKind::Training) => training * MIB,
            Some(JobKind::Inference) => inference * MIB,
            None => training.max(inference) * MIB,
        };
        match module {
            module_id::GE => Some(by_job(3, 86)),
            module_id::RUNTIME => Some(by_job(26, 18)),
            module_id::HCCL => {
                let link =
                    self.graph_operators.map_or(4 * MIB, |operators| u64::from(operators) * 3 * MIB / 10);
                let buffer = self.hccl_buffer.map_or(200 * MIB, |size| size.0);
                let buffers = buffer.saturating_mul(2 * u64::from(self.communicators));
                Some(link.saturating_mul(self.links.into()).saturating_add(buffers))
            }
            _ => None,
        }
    }
}

/// A module's peak on one device beside its reference.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ReferenceComparison<'a> {
    /// GE, RUNTIME or HCCL.
    pub module: &'a str,
    /// The module's id.
    pub module_id: u32,
    /// The process.
    pub pid: Option<u32>,
    /// The device.
    pub dev: Option<u32>,
    /// The module's peak there.
    pub peak: u64,
    /// What the manual leads one to expect.
    pub reference: u64,
    /// Whether the peak is more than [`FAR_ABOVE`] times that.
    pub far_above: bool,
}

impl ReferenceComparison<'_> {
    /// The peak as a multiple of the reference.
    pub fn factor(&self) -> f64 {
        self.peak as f64 / self.reference.max(1) as f64
    }
}

impl Summary {
    /// For each of GE, RUNTIME and HCCL that was measured, returns the peak that is highest relative to its
    /// reference.
    pub fn against(&self, reference: &Reference) -> Vec<ReferenceComparison<'_>> {
        let mut highest = std::collections::BTreeMap::<u32, ReferenceComparison>::new();
        for process in self.processes() {
            let reference =
                Reference { hccl_buffer: reference.hccl_buffer.or(process.hccl_buffer), ..*reference };
            for usage in process.usage().into_iter().filter(|usage| usage.pool == Pool::Device) {
                let Some(reference) = reference.bytes(usage.module_id) else { continue };
                let comparison = ReferenceComparison {
                    module: usage.module,
                    module_id: usage.module_id,
                    pid: process.pid,
                    dev: usage.dev,
                    peak: usage.held.peak,
                    reference,
                    far_above: usage.held.peak > reference.saturating_mul(FAR_ABOVE),
                };
                if highest.get(&usage.module_id).is_none_or(|known| comparison.factor() > known.factor()) {
                    highest.insert(usage.module_id, comparison);
                }
            }
        }
        highest.into_values().collect()
    }
}
