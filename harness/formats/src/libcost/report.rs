//! Holds a library against a baseline and a budget, and prints the result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use rankle_protocol::units::Bytes;
use serde::Serialize;

use super::{Arch, Cost, Error, Family, Library, Result};
use crate::output::{json_line, size, size_change, table};

/// What a [`Report`] covers.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The devices to report on; if empty, every architecture in the library or the baseline.
    pub architectures: Vec<Arch>,
    /// An earlier build to compare with.
    pub baseline: Option<Library>,
    /// The most that the estimate may be for any one architecture.
    pub budget: Option<Bytes>,
    /// How many families to list.
    pub families: usize,
}

/// A library's cost by architecture, ready to print.
#[derive(Debug)]
pub struct Report {
    rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Row {
    #[serde(flatten)]
    cost: Cost,
    /// The architectures whose code such a device loads.
    loads: Vec<Arch>,
    families: Vec<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Cost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    family_changes: Option<Vec<FamilyChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    over_budget: Option<bool>,
}

#[derive(Debug, Default, Serialize)]
struct FamilyChange {
    name: String,
    text_bytes: u64,
    baseline_text_bytes: u64,
}

impl Report {
    /// Fails if nothing runs on an architecture asked for, or if a budget cannot be checked.
    pub fn new(library: &Library, options: &Options) -> Result<Self> {
        let mut devices: BTreeSet<_> = options.architectures.iter().collect();
        for device in &devices {
            if library.cost(device)?.estimated_bytes.is_none() && options.budget.is_some() {
                return Err(Error::NoEstimate);
            }
        }
        if devices.is_empty() {
            devices.extend(library.architectures());
            devices.extend(options.baseline.iter().flat_map(Library::architectures));
        }
        let row = |device| Row::new(library, device, options);
        let rows: Vec<_> = devices.into_iter().map(row).collect();
        if options.budget.is_some() && rows.iter().all(|row| row.over_budget.is_none()) {
            return Err(Error::NoEstimate);
        }
        Ok(Self { rows })
    }

    /// Whether the estimate for any architecture exceeds the budget.
    pub fn over_budget(&self) -> bool {
        self.rows.iter().any(|row| row.over_budget == Some(true))
    }

    /// Writes one object per architecture.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        self.rows.iter().try_for_each(|row| json_line(out, row))
    }

    /// Writes tables for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let headings = ["arch", ">images", ">kernels", ">code", ">data", ">estimate", ""];
        table(out, headings, self.rows.iter().map(Row::cells))?;
        writeln!(
            out,
            "\nThe estimate is the code and data that one process loads onto such a device with \
             eager\nloading. It is a lower bound, read from the file and not measured on a GPU."
        )?;
        self.write_families(out)?;
        self.write_comparison(out)?;
        self.write_budget(out)
    }

    fn write_families(&self, out: &mut dyn Write) -> io::Result<()> {
        let listed = self.rows.iter().filter(|row| !row.families.is_empty());
        let Some(row) = listed.max_by_key(|row| (row.cost.estimated_bytes, row.cost.text_bytes)) else {
            return Ok(());
        };
        writeln!(out, "\nLargest families on {}:", row.cost.arch)?;
        let cells = row.families.iter().map(|family| {
            [
                size(family.text_bytes),
                family.kernels.to_string(),
                family.functions.to_string(),
                family.name.clone(),
            ]
        });
        table(out, [">code", ">kernels", ">functions", "family"], cells)
    }

    fn write_comparison(&self, out: &mut dyn Write) -> io::Result<()> {
        let cells: Vec<_> = self.rows.iter().filter_map(Row::changed_cells).collect();
        if cells.is_empty() {
            return Ok(());
        }
        writeln!(out, "\nChange from the baseline:")?;
        table(out, ["arch", ">kernels", ">code", ">estimate"], cells)?;
        let changed = self.rows.iter().filter_map(|row| {
            let changes = row.family_changes.as_ref()?;
            let (before, after) = (row.baseline.as_ref()?, &row.cost);
            let in_both = before.estimated_bytes.and(after.estimated_bytes).is_some();
            Some(((in_both, changes.first()?.size()), &after.arch, changes))
        });
        let Some((_, arch, changes)) = changed.max_by_key(|&(rank, ..)| rank) else {
            return Ok(());
        };
        writeln!(out, "\nFamilies that changed most on {arch}:")?;
        let cells = changes.iter().map(|change| {
            let difference = size_change(change.baseline_text_bytes, change.text_bytes);
            [difference, size(change.text_bytes), change.name.clone()]
        });
        table(out, [">change", ">code", "family"], cells)
    }

    fn write_budget(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(budget) = self.rows.iter().find_map(|row| row.budget_bytes) else {
            return Ok(());
        };
        let over = self.rows.iter().filter(|row| row.over_budget == Some(true));
        let over: Vec<_> = over.map(|row| row.cost.arch.to_string()).collect();
        let budget = size(budget);
        if over.is_empty() {
            writeln!(out, "\nEvery estimate is within the budget of {budget}.")
        } else {
            writeln!(out, "\nOver the budget of {budget}: {}", over.join(", "))
        }
    }
}

impl Row {
    fn new(library: &Library, device: &Arch, options: &Options) -> Self {
        // One of two builds may have no code for the device.
        let cost_in = |library: &Library| {
            let cost = library.cost(device);
            cost.unwrap_or_else(|_| Cost::nothing(device.clone()))
        };
        let cost = cost_in(library);
        let mut families = loaded_families(library, device);
        let family_changes = options.baseline.as_ref().map(|baseline| {
            let mut changes = family_changes(&loaded_families(baseline, device), &families);
            changes.truncate(options.families);
            changes
        });
        families.truncate(options.families);
        families.shrink_to_fit();
        Self {
            loads: library.sources(device).into_iter().cloned().collect(),
            families,
            baseline: options.baseline.as_ref().map(cost_in),
            family_changes,
            budget_bytes: options.budget.map(|budget| budget.0),
            over_budget: (cost.estimated_bytes.zip(options.budget)).map(|(is, most)| is > most.0),
            cost,
        }
    }

    fn cells(&self) -> [String; 7] {
        let cost = &self.cost;
        let mut notes = Vec::new();
        if self.loads.is_empty() {
            notes.push("no code".to_owned());
        } else if self.loads != [cost.arch.clone()] {
            let names: Vec<_> = self.loads.iter().map(Arch::to_string).collect();
            notes.push(format!("loads {}", names.join(" and ")));
        }
        if cost.jit_modules > 0 {
            let count = cost.jit_modules;
            notes.push(format!("leaves out {count} compiled at load time"));
        }
        [
            cost.arch.to_string(),
            cost.images.to_string(),
            cost.kernels.to_string(),
            size(cost.text_bytes),
            size(cost.data_bytes),
            cost.estimated_bytes.map_or("unknown".into(), size),
            notes.join("; "),
        ]
    }

    fn changed_cells(&self) -> Option<[String; 4]> {
        let (before, after) = (self.baseline.as_ref()?, &self.cost);
        let kernels = i128::from(after.kernels) - i128::from(before.kernels);
        let estimates = before.estimated_bytes.zip(after.estimated_bytes);
        Some([
            after.arch.to_string(),
            format!("{kernels:+}"),
            size_change(before.text_bytes, after.text_bytes),
            estimates.map_or("unknown".into(), |(old, new)| size_change(old, new)),
        ])
    }
}

impl FamilyChange {
    fn size(&self) -> u64 {
        self.text_bytes.abs_diff(self.baseline_text_bytes)
    }
}

/// The families built for `device`, or if there are none, those of the newest code that it loads.
fn loaded_families(library: &Library, device: &Arch) -> Vec<Family> {
    let mut candidates = library.sources(device).into_iter().chain([device]).rev();
    let filled = |arch| Some(library.families(arch)).filter(|families| !families.is_empty());
    candidates.find_map(filled).unwrap_or_default()
}

fn family_changes(before: &[Family], after: &[Family]) -> Vec<FamilyChange> {
    let mut sizes = BTreeMap::<_, [u64; 2]>::new();
    for (side, families) in [before, after].into_iter().enumerate() {
        for family in families {
            sizes.entry(&family.name).or_default()[side] = family.text_bytes;
        }
    }
    let mut changes: Vec<_> = (sizes.into_iter())
        .filter(|(_, [before, after])| before != after)
        .map(|(name, [baseline_text_bytes, text_bytes])| FamilyChange {
            name: name.clone(),
            text_bytes,
            baseline_text_bytes,
        })
        .collect();
    changes.sort_by_key(|change| Reverse(change.size()));
    changes
}
