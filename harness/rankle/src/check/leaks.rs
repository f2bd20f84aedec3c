//! Leaks of what a case watches.

use std::collections::{BTreeMap, BTreeSet};

use rankle_protocol::sample::Sample;
use serde::{Deserialize, Serialize};

use super::growth::{self, FEWEST_SAMPLES, Growth, Point};
use super::{Observations, Outcome};
use crate::{Bytes, Rank, RankRecord, Record, Resource};

/// Growth that went on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leak {
    /// Of what.
    pub resource: Resource,
    /// On which rank. Files in `/dev/shm` belong to none.
    pub rank: Option<Rank>,
    /// The mean after warm-up, rounded up. For `shm`, which is seen once, the total.
    pub per_round: u64,
    /// From the end of the first round to the end of the last.
    pub total: u64,
    /// On which device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<u32>,
}

pub fn check(record: &Record, seen: &mut Observations) {
    // A job that something worse ended early need not have had all its rounds.
    let must_measure = seen.outcome() > Outcome::Leak;
    for &resource in &record.case.watch {
        let measured = match resource {
            Resource::Shm => leftovers(record, seen),
            _ => {
                let mut devices = BTreeSet::new();
                let mut ranks: Vec<_> = record.judged().collect();
                // Of the ranks that share a device, the one that has most on it answers for it.
                ranks.sort_by_key(|rank| std::cmp::Reverse(last_device(rank).and_then(|device| device.own)));
                ranks.retain(|rank| {
                    resource != Resource::Device
                        || last_device(rank).is_none_or(|device| devices.insert(&device.id))
                });
                let results: Vec<_> =
                    ranks.iter().map(|rank| on_rank(record, rank, resource, seen)).collect();
                results.into_iter().collect()
            }
        };
        if let Err(reason) = measured
            && must_measure
            && !seen.leaks.iter().any(|leak| leak.resource == resource)
        {
            seen.doubts.push(reason);
        }
    }
}

fn last_device(rank: &RankRecord) -> Option<&rankle_protocol::device::DeviceSample> {
    rank.samples().rev().find_map(|sample| sample.device.as_ref())
}

/// What the faults of all ranks occupy on this rank's device.
fn ballast_by_round(record: &Record, rank: &RankRecord) -> BTreeMap<u64, u64> {
    let (id, mut ballast) = (last_device(rank).map(|device| &device.id), BTreeMap::<u64, u64>::new());
    for sample in record.ranks.iter().flat_map(RankRecord::samples) {
        if let Some(device) = sample.device.as_ref().filter(|device| Some(&device.id) == id) {
            let sum = ballast.entry(sample.round).or_default();
            *sum = sum.saturating_add(device.ballast);
        }
    }
    ballast
}

fn on_rank(
    record: &Record,
    rank: &RankRecord,
    resource: Resource,
    seen: &mut Observations,
) -> Result<(), String> {
    let ballast = if resource == Resource::Device { ballast_by_round(record, rank) } else { BTreeMap::new() };
    let point = |sample: &Sample| {
        let held =
            sample.held.get(&resource)?.saturating_sub(ballast.get(&sample.round).copied().unwrap_or(0));
        Some(Point { round: sample.round, held, buffer: sample.buffer })
    };
    let points: Vec<Point> = rank.samples().filter_map(point).collect();
    if points.len() < FEWEST_SAMPLES {
        let (number, rounds) = (rank.rank, rank.samples().count());
        return Err(match rounds {
            0..FEWEST_SAMPLES => {
                format!("rank {number} ended {rounds} rounds, and a leak check needs {FEWEST_SAMPLES}")
            }
            _ => format!("{resource} could not be measured on rank {number}"),
        });
    }
    let growth = growth::leak(resource, &points);
    let device = last_device(rank).filter(|_| resource == Resource::Device);
    if device.is_some() {
        rule_out_strangers(record, rank, growth.is_some())?;
    }
    let Some(Growth { per_round, total }) = growth else { return Ok(()) };

    let amount = |amount: u64| if resource.is_bytes() { Bytes(amount).rounded() } else { amount.to_string() };
    let place = device.map_or_else(|| resource.to_string(), |device| format!("device {}", device.number));
    let rounds = points[points.len() - 1].round;
    let mut text = format!(
        "{place} of rank {} grew by {} a round, {} in {rounds} rounds",
        rank.rank,
        amount(per_round),
        amount(total)
    );
    for holding in device.iter().flat_map(|device| &device.held) {
        text += &format!("; {holding}");
    }
    seen.found(Outcome::Leak, Some(rank.rank), text);
    seen.leaks.push(Leak {
        resource,
        rank: Some(rank.rank),
        per_round,
        total,
        device: device.map(|it| it.number),
    });
    Ok(())
}

/// Where the driver cannot say which bytes are another process's, there must be no such process.
fn rule_out_strangers(record: &Record, rank: &RankRecord, grew: bool) -> Result<(), String> {
    let mut unsorted =
        rank.samples().filter_map(|sample| sample.device.as_ref()).filter(|it| it.foreign.is_none());
    unsorted.try_for_each(|device| match device.processes {
        Some(count) if count > record.case.ranks => Err(format!(
            "another process uses device {}, and its memory cannot be told from the job's",
            device.number
        )),
        None if grew => {
            Err(format!("device {} filled up, but its driver does not say who uses it", device.number))
        }
        _ => Ok(()),
    })
}

fn leftovers(record: &Record, seen: &mut Observations) -> Result<(), String> {
    let files = record.leftovers.as_ref().ok_or("/dev/shm could not be seen after the launcher had ended")?;
    if let Some(largest) = files.iter().max_by_key(|file| file.bytes) {
        let total = files.iter().fold(0, |total: u64, file| total.saturating_add(file.bytes));
        let others = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
        let text = format!("{} stayed in /dev/shm: {}{others}", Bytes(total).rounded(), largest.path);
        seen.found(Outcome::Leak, None, text);
        seen.leaks.push(Leak { resource: Resource::Shm, rank: None, per_round: total, total, device: None });
    }
    Ok(())
}
