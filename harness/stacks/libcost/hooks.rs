//! Compares the cost of loading a library with its budgets.

use rankle_protocol::sample::Sample;
use serde_json::json;

use super::StackHooks;
use crate::check::{FindingKind, Observations, neighbours};
use crate::workload::{LoadCost, Workload};
use crate::{Bytes, Evidence, Record, Resource};

pub struct Hooks;

impl StackHooks for Hooks {
    fn check(&self, record: &Record, seen: &mut Observations) {
        // A library that crashed or failed has its finding, and no cost.
        if !matches!(record.case.workload, Workload::LoadCost(_)) || !seen.findings.is_empty() {
            return;
        }
        let settings = record.notes().remove(LoadCost::SETTINGS_NOTE).map(serde_json::from_value::<LoadCost>);
        let samples = Vec::from_iter(record.ranks.iter().flat_map(|rank| rank.samples()));
        let (Some(Ok(settings)), Ok(samples)) = (settings, <[&Sample; 4]>::try_from(samples)) else {
            return seen.inconclusive.push("the library was not measured in every order".into());
        };
        let mut budgets = vec![(Resource::Rss, "host", settings.host_budget)];
        if record.case.device.is_some() {
            match why_device_is_unmeasurable(record, samples) {
                Some(reason) => seen.inconclusive.push(reason.into()),
                None => budgets.insert(0, (Resource::Device, "device", settings.device_budget)),
            }
        }
        for (resource, place, budget) in budgets {
            let [Some(without), Some(first), Some(before), Some(after)] =
                samples.map(|sample| sample.held.get(&resource).copied())
            else {
                return seen.inconclusive.push(format!("{resource} could not be measured"));
            };
            let cost = first.saturating_sub(without).max(after.saturating_sub(before));
            let mut devices =
                samples.iter().filter_map(|it| it.device.as_ref()).filter(|_| resource == Resource::Device);
            // Allow at least 8 MiB, since a cost of zero leaves no room for the rounding of nvidia-smi.
            if let Err(reason) =
                devices.try_for_each(|device| neighbours::rule_out(record, device, cost.max(8 << 20)))
            {
                return seen.inconclusive.push(reason);
            }
            let (ranks, library) = (settings.ranks_per_gpu.get(), &settings.library);
            let total = cost.saturating_mul(ranks.into());
            seen.figures.insert(
            format!("{place}_bytes"),
            json!({
                "without": without, "loaded_first": first, "before_loading": before, "after_loading": after,
                "cost": cost, "per_gpu": total,
            }),
        );
            let shared =
                if ranks > 1 { format!(", {} for {ranks} ranks", Bytes(total).rounded()) } else { "".into() };
            let text = format!(
                "loading {library} takes {} of {place} memory{shared}, {} the budget of {}",
                Bytes(cost).rounded(),
                if total > budget.0 { "over" } else { "within" },
                budget.rounded()
            );
            if total > budget.0 {
                seen.found(FindingKind::OverBudget, None, text);
            } else {
                seen.measured.push(text);
            }
        }
    }
}

fn why_device_is_unmeasurable(record: &Record, samples: [&Sample; 4]) -> Option<&'static str> {
    if record.evidence != Evidence::Hardware {
        return Some("a virtual device loads no code, so it has no figure to give");
    }
    let mut devices = samples.into_iter().filter_map(|sample| sample.device.as_ref());
    devices
        .any(|device| device.foreign.is_none() && device.processes.is_none_or(|count| count > 1))
        .then_some("another process may use the device, and its memory cannot be told from the job's")
}
