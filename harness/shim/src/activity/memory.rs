//! Detects progress within one long call from the data that the rank moves.
//!
//! A waiting rank spins over the same few pages. One that works reaches further pages, or reads and writes files.

use std::time::{Duration, Instant};

use procfs::process::{ClearRefs, Process};

/// Fewer bytes than this are a stack's own bookkeeping, not progress.
const MIN_PROGRESS: u64 = 256 << 10;
/// No busy-wait loop touches this much memory.
const LARGEST_IDLE_SET: u64 = 64 << 20;
/// How often the pages' referenced bits are cleared. Only then does a second pass over a buffer show.
const CLEAR_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Traffic {
    /// The resident bytes and the bytes read or written, as of the last time that either rose.
    counted: Option<[u64; 2]>,
    touched: Option<Touched>,
    /// When to count the referenced pages next. That walks the page tables, so it is done rarely.
    next_walk: Option<Instant>,
}

struct Touched {
    cleared: Instant,
    /// The CPU time by which a busy-wait loop will have touched all of its pages.
    settled_at: u64,
    is_settled: bool,
    bytes: u64,
}

impl Traffic {
    /// Whether `processes` have moved data since the last call.
    pub fn has_moved_data(&mut self, processes: &[Process]) -> bool {
        let stats = Vec::from_iter(processes.iter().flat_map(Process::stat));
        let resident = stats.iter().map(|stat| stat.rss * procfs::page_size()).sum();
        let transferred = processes.iter().flat_map(Process::io).map(|io| io.rchar + io.wchar).sum();
        let now = [resident, transferred];
        let before = *self.counted.get_or_insert(now);
        let has_risen = now.iter().zip(before).any(|(now, before)| *now >= before + MIN_PROGRESS);
        if has_risen {
            self.counted = Some(now);
        }
        has_risen || self.has_touched_more(processes, stats.iter().map(|stat| stat.utime + stat.stime).sum())
    }

    fn has_touched_more(&mut self, processes: &[Process], ticks: u64) -> bool {
        let start = Instant::now();
        if self.next_walk.is_some_and(|time| start < time) {
            return false;
        }
        let has_more =
            self.touched.as_mut().is_some_and(|touched| touched.has_more(referenced(processes), ticks));
        if has_more || self.touched.as_ref().is_none_or(|it| it.cleared.elapsed() > CLEAR_INTERVAL) {
            processes.iter().for_each(|process| drop(process.clear_refs(ClearRefs::PGReferencedAnonymous)));
            let bytes = referenced(processes);
            self.touched = Some(Touched { cleared: start, settled_at: ticks + 2, is_settled: false, bytes });
        }
        self.next_walk = Some(start + 10 * start.elapsed().min(Duration::from_millis(50)));
        has_more
    }
}

impl Touched {
    fn has_more(&mut self, bytes: u64, ticks: u64) -> bool {
        let has_more = bytes >= self.bytes + if self.is_settled { MIN_PROGRESS } else { LARGEST_IDLE_SET };
        if !self.is_settled && ticks >= self.settled_at {
            (self.is_settled, self.bytes) = (true, bytes);
        }
        has_more
    }
}

fn referenced(processes: &[Process]) -> u64 {
    let totals = processes.iter().flat_map(Process::smaps_rollup).flat_map(|it| it.memory_map_rollup);
    totals.filter_map(|total| total.extension.map.get("Referenced").copied()).sum()
}
