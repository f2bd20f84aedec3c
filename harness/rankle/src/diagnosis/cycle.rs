//! Finds a deadlock: a cycle of ranks that wait for each other, in any communicator.

use std::collections::HashMap;

use rankle_protocol::event::{EndedBy, Event};
use rankle_protocol::history::{Entry, WORLD, membership};

use super::state::{awaited, is_waiting};
use crate::{Rank, RankRecord, Record};

/// The ranks of each membership: one list, or the two sides of an intercommunicator.
type Memberships<'a> = HashMap<u32, Vec<&'a [i32]>>;

/// Returns the ranks of the first cycle in the wait-for graph, sorted by number.
pub fn cycle(record: &Record) -> Option<Vec<Rank>> {
    let mut memberships = Memberships::new();
    for event in record.ranks.iter().flat_map(|rank| &rank.events) {
        if let Event::Members { membership, ranks } = event {
            memberships.entry(*membership).or_default().push(ranks);
        }
    }
    let mut edges = Vec::from_iter(record.ranks.iter().map(|rank| waits_for(record, &memberships, rank)));
    // A depth-first search that takes each edge once. An edge back into the current path closes a cycle.
    let mut is_on_path = vec![false; edges.len()];
    for start in 0..edges.len() {
        let mut path = vec![start];
        while let Some(&last) = path.last() {
            is_on_path[last] = true;
            match edges[last].pop() {
                Some(next) if is_on_path[next] => {
                    let mut cycle = path.split_off(path.iter().position(|rank| *rank == next)?);
                    cycle.sort();
                    return Some(cycle.into_iter().map(|rank| Rank(rank as u32)).collect());
                }
                Some(next) => path.push(next),
                None => is_on_path[path.pop()?] = false,
            }
        }
    }
    None
}

/// The ranks that `rank` is known to wait for.
fn waits_for(record: &Record, memberships: &Memberships, rank: &RankRecord) -> Vec<usize> {
    let Some(site) =
        rank.position.call.as_ref().filter(|_| is_waiting(rank) && rank.exit.by == EndedBy::Harness)
    else {
        return Vec::new();
    };
    let current = |entries: &[Entry]| entries.last().copied().filter(|entry| entry.call.name() == site.name);
    // If the rank waits for several requests, it is not known which are still open.
    let request =
        awaited(rank).pop().filter(|_| rank.history.awaited_count == 1 || rank.history.awaited.is_empty());
    let message =
        request.or(current(&rank.history.messages.kept)).filter(|entry| !entry.call.is_collective());
    let sides = |entry: &Entry| memberships.get(&membership(entry.group)).map_or(&[][..], Vec::as_slice);

    let peer = message.and_then(|entry| match sides(&entry) {
        _ if entry.group == WORLD => Some(entry.peer),
        [] => None,
        [only] => only
            .get(usize::try_from(entry.peer).ok()?)
            .copied()
            .filter(|_| only.contains(&(rank.rank.0 as i32))),
        both => both
            .iter()
            .find(|it| !it.contains(&(rank.rank.0 as i32)))?
            .get(usize::try_from(entry.peer).ok()?)
            .copied(),
    });
    // Skip collectives on the world: that they wait for every absent rank explains nothing.
    let collective = current(&rank.history.collectives.kept).filter(|entry| entry.group != WORLD);
    let absent = collective.iter().flat_map(|entry| {
        let has_come = move |member: &RankRecord| {
            member.history.collectives.kept.iter().any(|it| it.group == entry.group && it.key >= entry.key)
        };
        let members = sides(entry).first().into_iter().flat_map(|members| members.iter().copied());
        members.filter(move |member| record.ranks.get(*member as usize).is_some_and(|it| !has_come(it)))
    });
    let ranks = peer.into_iter().chain(absent).filter_map(|rank| usize::try_from(rank).ok());
    ranks.filter(|rank| *rank < record.case.ranks as usize).collect()
}
