//! Wrong data, writes past a buffer, and symmetric heaps that have come apart.

use rankle_protocol::event::Event;

use super::{FindingKind, Observations, Outcome};
use crate::diagnosis::{Block, blocks};
use crate::receipts::{fired, fired_on, misuses};
use crate::text::excerpt;
use crate::{Bytes, Fault, Rank, Record};

pub fn check(record: &Record, seen: &mut Observations) {
    let reported = seen.has(Outcome::Reported);
    symmetric_blocks(record, reported, seen);
    let is_the_faults_doing = faults_doing(record, reported);
    for rank in record.judged() {
        let mut overruns = rank.events.iter().filter_map(|event| match event {
            Event::Overrun { detail } => Some((FindingKind::Overrun, detail.clone())),
            _ => None,
        });
        let mut wrong = rank.events.iter().filter_map(|event| match event {
            // As with its output, a program's own word stands whatever the faults did.
            Event::WrongData { detail } if record.case.workload.is_program() => {
                Some((FindingKind::WrongData, reported_by_program(detail)))
            }
            Event::WrongData { detail } if !is_the_faults_doing(rank.rank) => {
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

/// A rank that asked for less gets less, and so does one whose peer legally sent less. Only a rank
/// that did all right, in a job whose invalid use went unreported, has been deceived by the stack.
pub fn faults_doing(record: &Record, reported: bool) -> impl Fn(Rank) -> bool {
    let mut changing = fired(record).filter(|(fault, ..)| fault.changes_data());
    let misused = Vec::from_iter(misuses(record).map(|(fault, ..)| fault));
    let on_all = changing.any(|(fault, ..)| reported || !misused.contains(&fault));
    move |rank| on_all || fired_on(record, rank).any(Fault::changes_data)
}

/// Heaps may start anywhere, so blocks are compared by their distance from the first.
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
