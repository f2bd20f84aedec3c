//! Compares a library with a baseline and a budget.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io::{self, Write};

use rankle_text::output::json_line;
use regex::Regex;
use serde::Serialize;

use super::baseline::{Before, BriefFamily, Totals};
use super::changes::{self, Change};
use super::groups::Grouping;
use super::library::FileCost;
use super::{Arch, Baseline, Budget, Cost, Error, Family, Library, Result, View, add};

/// What a [`Report`] covers.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The devices to report on; if empty, every architecture in the library or the baseline.
    pub architectures: Vec<Arch>,
    /// An earlier build to compare with.
    pub baseline: Option<Baseline>,
    /// The most that the estimate may be for any one device.
    pub budget: Option<Budget>,
    /// How many groups to list.
    pub families: usize,
    /// How functions are grouped.
    pub view: View,
    /// Only the functions that match are grouped. The totals and the budget are still of all.
    pub pattern: Option<Regex>,
}

/// A library's cost on each device, ready to print.
#[derive(Debug)]
pub struct Report {
    pub(crate) rows: Vec<Row>,
    pub(crate) budget: Option<Budget>,
    pub(crate) has_baseline: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub cost: Cost,
    /// The architectures whose code such a device loads.
    pub loads: Vec<Arch>,
    built_for: Vec<Arch>,
    pub libraries: Vec<FileCost>,
    pub missing_dependencies: Vec<String>,
    pub by: View,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<Matched>,
    pub families: Vec<Family>,
    family_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Totals>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family_changes: Option<Vec<Change>>,
    /// Whether the changes are only of the groups that a saved baseline lists.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub family_changes_partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_budget: Option<bool>,
    /// The smaller groups, so that the report can serve as a baseline if one of them grows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_families: Vec<BriefFamily>,
}

/// All functions that match the pattern.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Matched {
    pub functions: u64,
    pub kernels: u64,
    pub text_bytes: u64,
}

impl Report {
    /// Fails if nothing runs on an architecture asked for, or if a budget cannot be checked.
    pub fn new(library: &Library, options: &Options) -> Result<Self> {
        let mut devices: BTreeSet<_> = options.architectures.iter().collect();
        for device in &devices {
            library.cost(device)?;
        }
        if devices.is_empty() {
            devices.extend(library.architectures());
            devices.extend(options.baseline.iter().flat_map(Baseline::architectures));
        }
        let (view, pattern) = (options.view, options.pattern.as_ref());
        let grouping = Grouping::new(library, view, pattern);
        let baseline_grouping = OnceCell::new();
        let before = |device| match options.baseline.as_ref()? {
            Baseline::Saved(saved) => saved.on(device, view, pattern.map(Regex::as_str)),
            Baseline::Library(baseline) => Some(Before {
                totals: baseline.cost_or_nothing(device).into(),
                families: Some(
                    baseline_grouping.get_or_init(|| Grouping::new(baseline, view, pattern)).on(device),
                ),
                has_all_families: true,
            }),
        };
        let row = |device| Row::new(library, device, grouping.on(device), before(device), options);
        let rows = devices.into_iter().map(row).collect();
        let report = Self { rows, budget: options.budget, has_baseline: options.baseline.is_some() };
        report.require_checked_budget(!options.architectures.is_empty())?;
        Ok(report)
    }

    /// Fails if the budget could not be checked: on each device that was asked for, or else on at least one device.
    fn require_checked_budget(&self, on_each_device: bool) -> Result<()> {
        let Some(budget) = self.budget else { return Ok(()) };
        let unchecked: Vec<_> = self.rows.iter().filter(|row| row.over_budget.is_none()).collect();
        let is_enough = if on_each_device { unchecked.is_empty() } else { unchecked.len() < self.rows.len() };
        let estimated = unchecked.iter().filter(|row| row.cost.estimated_bytes.is_some());
        let estimated: Vec<_> = estimated.map(|row| row.cost.arch.to_string()).collect();
        if is_enough {
            Ok(())
        } else if budget.needs_baseline() && !self.has_baseline {
            Err(Error::NoBaseline)
        } else if estimated.is_empty() {
            Err(Error::NoEstimate(
                Vec::from_iter(unchecked.iter().map(|row| row.cost.arch.to_string())).join(", "),
            ))
        } else {
            Err(Error::NoBaselineEstimate(estimated.join(", ")))
        }
    }

    /// Whether the estimate for any device exceeds the budget.
    pub fn over_budget(&self) -> bool {
        self.rows.iter().any(|row| row.over_budget == Some(true))
    }

    /// Writes one object for each device.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        self.rows.iter().try_for_each(|row| json_line(out, row))
    }
}

impl Row {
    fn new(
        library: &Library,
        device: &Arch,
        mut families: Vec<Family>,
        before: Option<Before>,
        options: &Options,
    ) -> Self {
        // One of two builds may have no code for the device.
        let cost = library.cost_or_nothing(device);
        let loads: BTreeSet<_> = library.loaded_on(device).map(|(_, image)| &image.target.arch).collect();
        let family_changes = before.as_ref().and_then(|before| {
            let mut changes = changes::between(before.families.as_ref()?, before.has_all_families, &families);
            changes.truncate(options.families);
            Some(changes)
        });
        let matched = options.pattern.as_ref().map(|_| Matched::of(&families));
        let family_count = families.len();
        let others = families.split_off(options.families.min(family_count));
        // The names of all kernels of a large library would take tens of megabytes.
        let keeps_others = options.families > 0 && options.view != View::Kernel;
        let others = others.into_iter().filter(|_| keeps_others);
        let baseline_estimate = before.as_ref().and_then(|before| before.totals.estimated_bytes);
        let budget_bytes = options.budget.and_then(|budget| budget.limit(baseline_estimate));
        Self {
            loads: loads.into_iter().cloned().collect(),
            built_for: library.architectures().cloned().collect(),
            libraries: library.file_costs(device),
            missing_dependencies: library.missing_dependencies.clone(),
            by: options.view,
            pattern: options.pattern.as_ref().map(Regex::to_string),
            matched,
            families,
            family_count,
            other_families: others.map(|it| (it.name, it.functions, it.text_bytes)).collect(),
            family_changes_partial: family_changes.is_some()
                && before.as_ref().is_some_and(|it| !it.has_all_families),
            family_changes,
            baseline: before.map(|before| before.totals),
            budget_bytes,
            over_budget: cost.estimated_bytes.zip(budget_bytes).map(|(is, most)| is > most),
            cost,
        }
    }
}

impl Matched {
    fn of(families: &[Family]) -> Self {
        let mut matched = Self::default();
        for family in families {
            matched.functions += family.functions;
            matched.kernels += family.kernels;
            add(&mut matched.text_bytes, family.text_bytes);
        }
        matched
    }
}
