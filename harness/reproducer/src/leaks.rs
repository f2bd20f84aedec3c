//! What a reproducer measures from round to round, and how much growth it takes for a leak.

use std::collections::BTreeMap;

use anyhow::Result;
use rankle::{DeviceKind, Resource};
use rankle_protocol::fault::Effect;

use crate::embedded;
use crate::job::Job;
use crate::template::Values;

/// The resources that `leaks.c` can measure, each with the growth in a round that is taken for noise.
const MEASURABLE: [(Resource, u64); 7] = [
    (Resource::Heap, 8),
    (Resource::Rss, 4096),
    (Resource::Mapped, 4096),
    (Resource::Device, 512),
    (Resource::Fds, 0),
    (Resource::Maps, 0),
    (Resource::Threads, 0),
];

/// The resources to measure, each with its tolerance. If the job leaked, only what leaked is measured.
pub fn tolerances(job: &Job) -> BTreeMap<Resource, u64> {
    let leaks = job.result.leaks.iter().filter(|leak| leak.rank.is_some());
    // A few of the growing buffers may rightly be cached.
    let steps = job.faults().filter_map(|fault| match fault.effect()? {
        Effect::Grow(step) => Some(step.0.saturating_mul(2)),
        _ => None,
    });
    let cached = steps.max().unwrap_or(0);
    let sizes = match leaks.clone().next() {
        Some(_) => Vec::from_iter(leaks.map(|leak| (leak.resource, leak.per_round / 4))),
        None => Vec::from_iter(job.record.watched().into_iter().map(|resource| (resource, cached))),
    };
    let tolerance = |(resource, size)| {
        let resource = match resource {
            Resource::Pinned => Resource::Rss,
            Resource::Managed => Resource::Device,
            other => other,
        };
        let (_, noise) = MEASURABLE.into_iter().find(|(measurable, _)| *measurable == resource)?;
        Some((resource, noise.max(size)))
    };
    sizes.into_iter().filter_map(tolerance).collect()
}

/// The text of `leaks.c`, if there is anything to measure.
pub fn source(job: &Job) -> Result<Option<String>> {
    let (tolerances, mut values) = (tolerances(job), Values::default());
    for (resource, _) in MEASURABLE {
        values.when(resource.name(), tolerances.contains_key(&resource));
    }
    let rows = tolerances.iter().map(|(name, tolerance)| format!("{{\"{name}\", {name}, {tolerance}}},"));
    values.lines("resources", 1, rows);
    values.when("rocm", job.device() == Some(DeviceKind::Rocm));
    values.when("by_clock", job.case.sample_every.is_some());
    values.text("microseconds", job.case.sample_every.unwrap_or_default().as_micros());
    Ok((!tolerances.is_empty()).then_some(values.fill(embedded::text("leaks.c")?, "//#")))
}
