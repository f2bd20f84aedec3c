//! Compares the peaks of a failing run with those of a good one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::record::Pool;
use super::summary::Summary;

/// How one module's peak differs from the baseline's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The kind of memory.
    pub pool: Pool,
    /// `None` for host memory.
    pub dev: Option<u32>,
    /// The module's name.
    pub module: &'a str,
    /// The module's id.
    pub module_id: u32,
    /// The process in which it grew most.
    pub pid: Option<u32>,
    /// Its peak in this run.
    pub peak: u64,
    /// `None` if the baseline has no record of the module in this pool.
    pub baseline_peak: Option<u64>,
    /// Negative if the peak fell. A module that is new grew by its whole peak, since the driver leaves
    /// out only those that held nothing. `None` if the baseline did not measure this pool at all.
    pub growth: Option<i64>,
}

impl Change<'_> {
    /// The peak as a multiple of the baseline's.
    pub fn factor(&self) -> Option<f64> {
        self.baseline_peak.filter(|&before| before > 0).map(|before| self.peak as f64 / before as f64)
    }

    /// Whether the peak is known to be higher than the baseline's.
    pub fn grew(&self) -> bool {
        self.growth.is_some_and(|growth| growth > 0)
    }
}

/// One process's peak.
struct Peak<'a> {
    bytes: u64,
    pid: Option<u32>,
    module: &'a str,
    module_id: u32,
    pool: Pool,
    dev: Option<u32>,
}

impl Peak<'_> {
    fn subject(&self) -> (Pool, u32, Option<u32>) {
        (self.pool, self.module_id, self.dev)
    }
}

impl Summary {
    /// The change of every module's peak on every device, largest growth first, so that the first
    /// is the suspect. `None` if either run is not measured.
    ///
    /// Pids differ between runs, so a device's processes are paired in order of size. If the baseline lacks a module
    /// on a device, the module's largest peak on any other device is used.
    pub fn compare<'a>(&'a self, baseline: &Self) -> Option<Vec<Change<'a>>> {
        if !(self.measured() && baseline.measured()) {
            return None;
        }
        let earlier = baseline.peaks();
        let pools: BTreeSet<_> = earlier.iter().map(|peak| peak.pool).collect();
        let mut largest = BTreeMap::new();
        for peak in &earlier {
            let bytes = largest.entry((peak.pool, peak.module_id)).or_insert(0);
            *bytes = peak.bytes.max(*bytes);
        }
        let change = |(position, now): (usize, &Peak<'a>)| {
            let start = earlier.partition_point(|peak| peak.subject() < now.subject());
            let peers = &earlier[start..earlier.partition_point(|peak| peak.subject() <= now.subject())];
            let peer = peers.get(position).or(peers.last()).map(|peak| peak.bytes);
            let baseline_peak = peer.or(largest.get(&(now.pool, now.module_id)).copied());
            let difference = i128::from(now.bytes) - i128::from(baseline_peak.unwrap_or(0));
            let growth =
                pools.contains(&now.pool).then(|| difference.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            let Peak { bytes: peak, pid, module, module_id, pool, dev } = *now;
            Change { pool, dev, module, module_id, pid, peak, baseline_peak, growth }
        };
        let mut changes: Vec<_> = (self.peaks().chunk_by(|a, b| a.subject() == b.subject()))
            .filter_map(|peaks| {
                peaks.iter().enumerate().map(change).min_by_key(|change| Reverse(change.growth))
            })
            .collect();
        changes.sort_unstable_by_key(|change| {
            (Reverse(change.growth), change.pool, change.dev, change.module_id)
        });
        Some(changes)
    }

    /// Lists all peaks by pool, module and device, and within each of those the largest first.
    fn peaks(&self) -> Vec<Peak<'_>> {
        let mut peaks = Vec::new();
        for process in self.processes() {
            peaks.extend(process.usage().into_iter().map(|it| Peak {
                bytes: it.held.peak,
                pid: process.pid,
                module: it.module,
                module_id: it.module_id,
                pool: it.pool,
                dev: it.dev,
            }));
        }
        peaks.sort_unstable_by_key(|peak| (peak.subject(), Reverse(peak.bytes), peak.pid));
        peaks
    }
}
