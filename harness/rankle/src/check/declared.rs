//! Whether the calls that the user has declared were there to be intercepted.

use std::collections::BTreeSet;

use rankle_protocol::call::Declaration;
use rankle_protocol::event::Event;
use rankle_protocol::names::Resemblance;

use super::Observations;
use crate::text::excerpt;
use crate::{Call, RankRecord, Record, Stack};

pub fn check(record: &Record, seen: &mut Observations) {
    // A program that did not start has loaded nothing, and another check says so.
    let has_started = |rank: &RankRecord| rank.started && rank.exit.code != Some(127);
    if record.case.calls.is_empty() && record.case.stacks.is_empty() && record.case.needed_calls().is_empty()
        || !record.ranks.iter().any(has_started)
    {
        return;
    }
    let exported = BTreeSet::from_iter(
        events(record)
            .flat_map(|event| match event {
                Event::Exported { calls } => &calls[..],
                _ => &[],
            })
            .map(String::as_str),
    );
    // A stack from the settings is part of every case, also of those that have nothing to do with it.
    let is_in_use = |stack: &&Stack| {
        stack.libraries.is_empty() && record.case.workload.is_program()
            || record.loaded_libraries().iter().any(|path| stack.has_library(path))
            || stack.calls.iter().any(|call| exported.contains(call.name()))
    };
    let of_stacks = record.case.stacks.iter().filter(is_in_use).flat_map(|stack| &stack.calls);
    let mut wanted = record.case.needed_calls();
    wanted.extend(
        of_stacks.map(Declaration::name).filter(|it| Call::of_symbol(it).is_none()).map(String::from),
    );

    let missing = wanted.iter().filter(|name| !exported.contains(name.as_str()));
    seen.inconclusive.splice(..0, missing.map(|name| why_missing(record, name)));
    if record.ranks.iter().any(|rank| !rank.position.calls.is_empty()) {
        return;
    }
    for stack in record.case.stacks.iter().filter(|stack| !is_in_use(stack) && !stack.libraries.is_empty()) {
        let (name, libraries) = (&stack.name, excerpt(&stack.libraries.join(", ")));
        seen.warnings.push(format!("the job loaded no library of the stack {name} ({libraries})"));
    }
    if !wanted.is_empty() {
        let reason = "the program made none of the declared calls, so it never reached its stack";
        seen.unmeasured.insert(0, reason.into());
    }
}

fn events(record: &Record) -> impl Iterator<Item = &Event> {
    record.ranks.iter().flat_map(|rank| &rank.events)
}

fn why_missing(record: &Record, name: &str) -> String {
    let similar = events(record).filter_map(|event| match event {
        Event::SimilarExport { call, symbol, library } if call == name => {
            Some((Resemblance::of(symbol, name)?, symbol, excerpt(library)))
        }
        _ => None,
    });
    let cause = match similar.min() {
        Some((Resemblance::Mangled, symbol, library)) => {
            format!("{library} has a C++ function of that name: declare {symbol:?}, or make it extern \"C\"")
        }
        Some((Resemblance::Fortran, symbol, library)) => {
            format!("{library} has a Fortran procedure of that name: declare {symbol:?}")
        }
        Some((Resemblance::Typo(_), symbol, library)) => format!("did you mean {symbol:?} of {library}?"),
        None => "a function that is static, inline, hidden or linked into the program itself cannot be intercepted"
            .into(),
    };
    format!("no loaded library exports the declared call {name}; {cause}")
}
