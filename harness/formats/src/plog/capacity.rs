//! Holds each device's peak against the size of its memory.

use std::collections::BTreeMap;
use std::str::FromStr;

use rankle_protocol::units::Bytes;
use serde::Serialize;

use super::summary::Summary;

/// The memory of one device. Its text is a size as `npu-smi` or PyTorch prints it, such as `65536MB` or `60.96 GiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity(pub Bytes);

/// Text that is no capacity.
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
    /// Whether `peak` is no more than that.
    pub fits: bool,
    /// The module that has the largest share of `peak`.
    pub module: &'a str,
    /// Its id.
    pub module_id: u32,
    /// Its share.
    pub module_peak: u64,
}

impl Summary {
    /// Each device on which a module was measured, the fullest first.
    pub fn fits(&self, Capacity(Bytes(capacity)): Capacity) -> Vec<Fit<'_>> {
        let mut devices = BTreeMap::<_, BTreeMap<u32, (u64, &str)>>::new();
        for process in self.processes() {
            for usage in process.usage() {
                let Some(dev) = usage.dev else { continue };
                let modules = devices.entry((&*process.folder, dev)).or_default();
                let (peak, _) = modules.entry(usage.module_id).or_insert((0, usage.module));
                *peak = peak.saturating_add(usage.held.peak);
            }
        }
        let mut fits = Vec::from_iter(devices.into_iter().filter_map(|((folder, dev), modules)| {
            let peak = modules.values().map(|(peak, _)| *peak).fold(0, u64::saturating_add);
            let (module_id, (module_peak, module)) =
                modules.into_iter().max_by_key(|(_, (peak, _))| *peak)?;
            Some(Fit { folder, dev, peak, capacity, fits: peak <= capacity, module, module_id, module_peak })
        }));
        fits.sort_by_key(|fit| std::cmp::Reverse(fit.peak));
        fits
    }
}
