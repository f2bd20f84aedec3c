//! What a record's faults did to its ranks.

use rankle_protocol::event::{EndedBy, Event};
use rankle_protocol::fault::Effect;

use crate::{Fault, Rank, RankRecord, Record, Signal};

/// The faults that fired on one rank. Harmless faults are left out, since they changed nothing.
pub fn fired_on(record: &Record, rank: Rank) -> impl Iterator<Item = &Fault> {
    let rank = record.ranks.get(rank.0 as usize);
    let faults = record.case.faults.iter().enumerate().filter(|(_, fault)| !fault.harmless);
    faults.filter_map(move |(number, fault)| rank?.receipt(number).map(|_| fault))
}

/// The faults that fired on any rank, each with that rank and its receipt.
pub fn fired(record: &Record) -> impl Iterator<Item = (&Fault, Rank, &str)> {
    record.case.faults.iter().enumerate().filter(|(_, fault)| !fault.harmless).flat_map(|(number, fault)| {
        record.ranks.iter().filter_map(move |rank| Some((fault, rank.rank, rank.receipt(number)?)))
    })
}

/// The [`fired`] faults that the stack ought to report as invalid use. On a communicator of one rank there can be no
/// mismatch.
pub fn misuses(record: &Record) -> impl Iterator<Item = (&Fault, Rank, &str)> {
    let invalid =
        record.case.faults.iter().enumerate().filter(|(_, fault)| fault.is_invalid_use(record.case.ranks));
    invalid.flat_map(move |(number, fault)| {
        record.ranks.iter().filter_map(move |rank| {
            let mut events = rank.events.iter().enumerate();
            let receipt = events.find_map(|(place, event)| match event {
                Event::Receipt { fault: fired, detail } if *fired == number => {
                    let is_alone = rank.events.get(place + 1) == Some(&Event::Alone { fault: number });
                    (!is_alone || fault.usage.is_some()).then_some(detail.as_str())
                }
                _ => None,
            });
            Some((fault, rank.rank, receipt?))
        })
    })
}

pub fn signals_from_faults(record: &Record, rank: Rank) -> impl Iterator<Item = Signal> {
    fired_on(record, rank).filter_map(|fault| match fault.effect()? {
        Effect::Signal(signal) | Effect::SignalAfter(signal) => Some(*signal),
        _ => None,
    })
}

pub fn is_frozen(record: &Record, rank: Rank) -> bool {
    signals_from_faults(record, rank).any(|signal| signal == Signal::Stop)
}

pub fn died_of_fault(record: &Record, rank: &RankRecord) -> bool {
    rank.exit.by == EndedBy::Fault
        || signals_from_faults(record, rank.rank).any(|it| {
            it == Signal::Kill
            || rank.exit.signal == Some(it.number())
            || rank.exit.code == Some(128 + it.number())
            || rank.events.iter().any(
                |event| matches!(event, Event::ChildFailed { signal, .. } if *signal == Some(it.number())),
            )
        })
}
