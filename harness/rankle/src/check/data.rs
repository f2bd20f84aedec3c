//! Finds wrong data, writes past a buffer, and symmetric heaps that differ between ranks.

use rankle_protocol::event::Event;

use super::{FindingKind, Observations, Outcome};
use crate::diagnosis::{Block, blocks};
use crate::receipts::{fired, fired_on, misuses};
use crate::text::excerpt;
use crate::{Bytes, Fault, Rank, Record};

pub fn check(record: &Record, seen: &mut Observations) {
    let reported = seen.has(Outcome::Reported);
    symmetric_blocks(record, reported, seen);
    let is_explained_by_faults = explained_by_faults(record, reported);
    for rank in record.judged() {
        let mut overruns = rank.events.iter().filter_map(|event| match event {
            Event::Overrun { detail } => Some((FindingKind::Overrun, detail.clone())),
            _ => None,
        });
        let mut wrong = rank.events.iter().filter_map(|event| match event {
            // A program's own report of wrong data counts whatever the faults did, as its output does.
            Event::WrongData { detail } if record.case.workload.is_program() => {
                Some((FindingKind::WrongData, reported_by_program(detail)))
            }
            Event::WrongData { detail } if !is_explained_by_faults(rank.rank) => {
                Some((FindingKind::WrongData, detail.clone()))
            }
            _ => None,
        });
        for (kind, detail) in overruns.next().into_iter().chain(wrong.next()) {
            seen.found(kind, Some(rank.rank), format!("on rank {}, {detail}", rank.rank));
        }
    }
}

fn reported_by_program(description: &str) -> String {
    match excerpt(description) {
        words if words.is_empty() => "the program reported wrong data".into(),
        words => format!("the program reported wrong data: {words}"),
    }
}

/// Returns a test for whether a fault, not the stack, explains a rank's wrong data. A rank that asked for less gets
/// less, and so does one whose peer legally sent less. The stack is to blame only if the rank made no mistake and
/// another rank's invalid use went unreported.
pub fn explained_by_faults(record: &Record, reported: bool) -> impl Fn(Rank) -> bool {
    let mut changing = fired(record).filter(|(fault, ..)| fault.changes_data());
    let misused = Vec::from_iter(misuses(record).map(|(fault, ..)| fault));
    let on_all = changing.any(|(fault, ..)| reported || !misused.contains(&fault));
    move |rank| on_all || fired_on(record, rank).any(Fault::changes_data)
}

/// Compares the ranks' symmetric blocks by their offsets from the first block, since heaps may start anywhere.
fn symmetric_blocks(record: &Record, reported: bool, seen: &mut Observations) {
    let Some((first, others)) = record.ranks.split_first() else { return };
    let ours = blocks(first);
    for other in others {
        let (theirs, here, there) = (blocks(other), first.rank, other.rank);
        let pairs =
            || (1..).zip(ours.iter().zip(&theirs)).filter(|(_, (a, b))| a.address != 0 && b.address != 0);
        let skew = |(a, b): (&Block, &Block)| b.address.wrapping_sub(a.address);
        let start = pairs().next().map(|(_, pair)| skew(pair));
        if let Some((number, (a, b))) = pairs().find(|(_, pair)| Some(skew(*pair)) != start) {
            let (call, at, but) = (a.call, a.address, b.address);
            let text = format!(
                "symmetric block {number} ({call}) is at {at:#x} on rank {here} but at {but:#x} on rank {there}"
            );
            return seen.found(FindingKind::AsymmetricHeap, Some(there), text);
        }
        if let Some((number, (a, b))) = pairs().find(|(_, (a, b))| a.size != b.size && !reported) {
            let (size, but) = (Bytes(a.size).rounded(), Bytes(b.size).rounded());
            let text = format!(
                "symmetric block {number} ({}) has {size} on rank {here} but {but} on rank {there}",
                a.call
            );
            return seen.found(FindingKind::UnreportedMisuse, Some(there), text);
        }
    }
}
