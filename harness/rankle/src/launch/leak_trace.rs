//! Turns what the leak tracer has written into events: the few backtraces whose holdings grow, with their frames named.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use rankle_protocol::backtrace::{Address, Frame};
use rankle_protocol::event::Event;
use rankle_protocol::layout::JobDir;
use rankle_protocol::trace::{GrowingSite, HoldingKind, Report};

use crate::check::leak_stacks::{MOST_STACKS, growth_per_round};
use crate::frames::Namer;
use crate::record::open_plain;
use crate::{Record, Result};

/// The most bytes that are read of one rank's trace.
const LONGEST_TRACE: u64 = 1 << 30;

/// One site of one process, and the changes of its holdings, each with its round.
struct History {
    kind: HoldingKind,
    is_child: bool,
    addresses: Vec<Address>,
    changes: Vec<(u32, i64)>,
}

/// Adds the growing sites of each rank to its events, and removes its trace.
pub fn record(record: &mut Record, namer: &mut Namer) -> Result<()> {
    for number in 0..record.ranks.len() {
        let rank = &record.ranks[number];
        let path = JobDir(record.folder.clone()).rank(rank.rank).trace();
        // Sites that differ only in rankle's own frames, or in their process, become one.
        let mut growing = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for History { kind, is_child, addresses, changes } in read(&path) {
            if let Some(per_round) = growth_per_round(record, rank, kind, &changes) {
                let frames = without_allocator(namer.frames(&addresses));
                let sum = growing.entry((kind, is_child)).or_default().entry(frames).or_default();
                *sum = sum.saturating_add(per_round);
            }
        }
        let _ = fs::remove_file(path);

        let largest = growing.into_iter().flat_map(|((kind, is_child), sites)| {
            let site = |(frames, per_round)| GrowingSite { kind, is_child, per_round, frames };
            let mut sites = Vec::from_iter(sites.into_iter().map(site).filter(|it| !it.frames.is_empty()));
            sites.sort_by_key(|site| Reverse(site.per_round));
            sites.into_iter().take(MOST_STACKS)
        });
        record.add_events(rank.rank, largest.map(Event::Growing).collect())?;
    }
    Ok(())
}

/// Leaves out C++'s `operator new`, which is as much the allocator as the `malloc` that it calls.
fn without_allocator(frames: Vec<Frame>) -> Vec<Frame> {
    let is_allocator =
        |frame: &Frame| frame.function.as_ref().is_some_and(|it| it.starts_with("operator new"));
    frames.into_iter().skip_while(is_allocator).collect()
}

/// Reads a rank's trace, if it has one. A line that a kill or a full disk has cut short is left out.
fn read(path: &Path) -> Vec<History> {
    let lines =
        open_plain(path).into_iter().flat_map(|it| BufReader::new(it.take(LONGEST_TRACE)).split(b'\n'));
    let reports = lines.map_while(|line| line.ok()).flat_map(|line| serde_json::from_slice::<Report>(&line));
    let (mut histories, mut places) = (Vec::new(), HashMap::new());
    for report in reports {
        for (site, kind, frames) in &report.sites {
            let addresses = frames.iter().map(|frame| report.address(*frame)).collect();
            places.insert((report.process, *site), histories.len());
            histories.push(History {
                kind: *kind,
                is_child: report.is_child,
                addresses,
                changes: Vec::new(),
            });
        }
        for (site, change) in report.changes {
            if let Some(&place) = places.get(&(report.process, site)) {
                histories[place].changes.push((report.round, change));
            }
        }
    }
    histories
}
