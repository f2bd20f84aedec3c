//! Adds rows up by module, owner and device.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{Amount, Pool, module_id};
use super::summary::{Process, Summary};

/// Bytes held now and at most. Peaks need not coincide, so a sum of them is an upper bound.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Held {
    /// When the statistics were last logged.
    pub current: u64,
    /// At most, until then.
    pub peak: u64,
}

impl Held {
    fn add(&mut self, other: Self) {
        self.current = self.current.saturating_add(other.current);
        self.peak = self.peak.saturating_add(other.peak);
    }
}

/// What one module of one process holds in one pool, over all page kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage<'a> {
    /// The kind of memory.
    pub pool: Pool,
    /// `None` for host memory.
    pub dev: Option<u32>,
    /// The module's name.
    pub module: &'a str,
    /// See [`module_id`].
    pub module_id: u32,
    /// For a service process on the device, both figures are its resident size.
    pub held: Held,
}

/// One device's memory over all processes. An owner that logged no row is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceUsage<'a> {
    /// The log folder, which stands for the node.
    pub folder: &'a str,
    /// The device's number, as the processes see it.
    pub dev: u32,
    /// How many processes logged it.
    pub processes: usize,
    /// The module APP.
    pub application: Option<Held>,
    /// All other modules, and the device's service processes.
    pub cann: Option<Held>,
    /// Kept mapped by the driver but not handed out.
    pub cached: Option<u64>,
}

impl Process {
    /// Usage by device, pool and module.
    pub fn usage(&self) -> Vec<Usage<'_>> {
        let mut sums = BTreeMap::new();
        for row in &self.rows {
            let (module_id, held) = match row.amount {
                Amount::Allocated { module_id, current, peak, .. } => (module_id, Held { current, peak }),
                Amount::Resident { module_id, total } => (module_id, Held { current: total, peak: total }),
                Amount::Cached { .. } => continue,
            };
            let (pool, dev) = (Pool::of(&row.attribute, row.dev), row.dev);
            let dev = dev.filter(|_| !matches!(pool, Pool::Host | Pool::Svm));
            let module = row.module.as_deref().unwrap_or_default();
            let empty = Usage { pool, dev, module, module_id, held: Held::default() };
            sums.entry((dev, pool, module_id)).or_insert(empty).held.add(held);
        }
        sums.into_values().collect()
    }
}

impl Summary {
    /// Each device's memory, the application's apart from CANN's.
    pub fn devices(&self) -> Vec<DeviceUsage<'_>> {
        let mut devices = BTreeMap::new();
        for process in self.processes() {
            let (folder, usage) = (&*process.folder, process.usage());
            for rows in process.rows.chunk_by(|a, b| a.dev == b.dev) {
                let Some(dev) = rows[0].dev else { continue };
                let device =
                    devices.entry((folder, dev)).or_insert(DeviceUsage { folder, dev, ..Default::default() });
                device.processes += 1;
                for usage in usage.iter().filter(|usage| usage.dev == Some(dev)) {
                    let owner = if usage.module_id == module_id::APP {
                        &mut device.application
                    } else {
                        &mut device.cann
                    };
                    owner.get_or_insert_default().add(usage.held);
                }
                for row in rows {
                    if let Amount::Cached { cached } = row.amount {
                        device.cached = Some(cached.saturating_add(device.cached.unwrap_or(0)));
                    }
                }
            }
        }
        devices.into_values().collect()
    }
}
