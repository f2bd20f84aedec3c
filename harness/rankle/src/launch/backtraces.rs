//! Asks the rank supervisors of a stuck job for backtraces.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rankle_protocol::event::EndedBy;
use rankle_protocol::layout::{JobDir, write_json};
use rankle_protocol::node::refresh;

use crate::{Case, Ending, Outcome, RankRecord, is_interrupted};

/// The most ranks that are traced, since a debugger takes about a second for each.
const MOST_RANKS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(70);

/// Requests backtraces, and waits until they are in the ranks' folders. A hang that a catalogue case expects is
/// skipped.
pub fn take(case: &Case, ending: Ending, job: &JobDir, ranks: &[RankRecord]) {
    let expectations = case.known.iter().map(|known| &known.expect).chain([&case.expect]);
    let foreseen = expectations.chain(case.expect_on.iter().map(|it| &it.expect));
    let foreseen = foreseen.flat_map(|expect| &expect.outcomes).any(|outcome| *outcome == Outcome::Hang);
    if ending == Ending::Finished || foreseen && !case.workload.is_program() {
        return;
    }
    let mut live: Vec<_> = ranks.iter().filter(|it| it.started && it.exit.by == EndedBy::Harness).collect();
    // Prefer one rank from each distinct position.
    let mut places = BTreeSet::new();
    live.sort_by_cached_key(|rank| {
        let position = &rank.position;
        !places.insert((position.call.as_ref().map(|call| &call.name), position.inside, position.collectives))
    });
    let mut wanted: Vec<_> = live.iter().take(MOST_RANKS).map(|rank| rank.rank).collect();
    let (asked, start) = (write_json(&job.backtraces_wanted(), &wanted).is_ok(), Instant::now());
    while asked && !wanted.is_empty() && start.elapsed() < TIMEOUT && !is_interrupted() {
        std::thread::sleep(Duration::from_millis(10));
        wanted.iter().for_each(|rank| refresh(&job.rank(*rank).0));
        wanted.retain(|rank| !job.rank(*rank).backtrace().exists() && !job.rank(*rank).exit().exists());
    }
}
