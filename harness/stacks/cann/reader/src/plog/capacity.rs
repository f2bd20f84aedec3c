//! Compares each device's peak with the size of its memory.

use std::collections::BTreeMap;
use std::str::FromStr;

use rankle_protocol::units::Bytes;
use serde::Serialize;

use super::record::Pool;
use super::scan::DAMAGED_HEADER;
use super::summary::{Row, Summary, Unreadable};

/// The memory of one device. Its text is a size as `npu-smi` or PyTorch prints it, such as `65536MB` or `60.96 GiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity(pub Bytes);

/// Text that is not a capacity.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not the size of a device's memory; write one such as 64GiB, 60.96GiB or 65536MB")]
pub struct BadCapacity(String);

impl FromStr for Capacity {
    type Err = BadCapacity;

    fn from_str(text: &str) -> Result<Self, BadCapacity> {
        let unit = text.trim().trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        let number = text.trim().strip_suffix(unit).and_then(|it| it.parse::<f64>().ok());
        // For a device's memory, MB and GB always mean MiB and GiB.
        let unit = match unit.trim().as_bytes() {
            [_, b'B' | b'b'] => unit.trim_end_matches(['B', 'b']),
            _ => unit,
        };
        let bytes = number.zip(format!("1{unit}").parse::<Bytes>().ok()).map(|(it, unit)| it * unit.0 as f64);
        let bytes = bytes.filter(|bytes| (1.0..i64::MAX as f64).contains(bytes));
        bytes.map(|bytes| Self(Bytes(bytes as u64))).ok_or_else(|| BadCapacity(text.to_owned()))
    }
}

/// One device's peak beside its memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fit<'a> {
    /// The log folder, which stands for the node.
    pub folder: &'a str,
    /// The device's number.
    pub dev: u32,
    /// The sum of the peaks of all modules and processes, which is an upper bound.
    pub peak: u64,
    /// The device's memory.
    pub capacity: u64,
    /// Whether `peak` is no more than that. `None` if it is, but some statistics could not be counted.
    pub fits: Option<bool>,
    /// The module that has the largest share of `peak`.
    pub module: &'a str,
    /// That module's id.
    pub module_id: u32,
    /// That module's share of `peak`.
    pub module_peak: u64,
}

impl Summary {
    /// Each device on which a module was measured, the fullest first.
    pub fn fits(&self, Capacity(Bytes(capacity)): Capacity) -> Vec<Fit<'_>> {
        let mut devices = BTreeMap::<_, BTreeMap<u32, (u64, &str)>>::new();
        for process in self.processes() {
            for row in &process.rows {
                let is_on_host = matches!(Pool::of(&row.attribute, row.dev), Pool::Host | Pool::Svm);
                let (Some(dev), Some(id), false) = (row.dev, row.amount.module_id(), is_on_host) else {
                    continue;
                };
                let modules = devices.entry((&*process.folder, dev)).or_default();
                let (peak, _) = modules.entry(id).or_insert((0, row.module.as_deref().unwrap_or_default()));
                *peak = peak.saturating_add(row.highest);
            }
        }
        let is_complete = self.has_all_statistics();
        let mut fits = Vec::from_iter(devices.into_iter().filter_map(|((folder, dev), modules)| {
            let peak = modules.values().map(|(peak, _)| *peak).fold(0, u64::saturating_add);
            let (module_id, (module_peak, module)) =
                modules.into_iter().max_by_key(|(_, (peak, _))| *peak)?;
            let fits = if peak > capacity { Some(false) } else { is_complete.then_some(true) };
            Some(Fit { folder, dev, peak, capacity, fits, module, module_id, module_peak })
        }));
        fits.sort_by_key(|fit| std::cmp::Reverse(fit.peak));
        fits
    }

    fn has_all_statistics(&self) -> bool {
        let is_harmless =
            |record: &Unreadable| record.reason == DAMAGED_HEADER || self.has_later_figures(record);
        let are_all_listed = self.counts.unreadable == self.unreadable.len() as u64;
        self.counts.left_out == 0 && are_all_listed && self.unreadable.iter().all(is_harmless)
    }

    /// Whether the process of `record` has logged the same module and memory again.
    fn has_later_figures(&self, record: &Unreadable) -> bool {
        let Some(header) = super::headers(&record.text).next().filter(|it| it.time.is_some()) else {
            return false;
        };
        let words = Vec::from_iter(record.text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_'));
        let is_later = |row: &Row| {
            let (device, module) = (row.dev.map(|dev| format!("dev{dev}")), row.module.as_deref());
            let mut names =
                [&*row.attribute, module.unwrap_or("Cached_size")].into_iter().chain(device.as_deref());
            row.time > header.time && names.all(|name| words.contains(&name))
        };
        self.processes().filter(|it| it.pid == Some(header.pid)).flat_map(|it| &it.rows).any(is_later)
    }
}
