//! The ends of rounds, where a rank's use of resources is sampled.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::Event;
use rankle_protocol::layout::LAUNCHER_VARIABLE;
use rankle_protocol::sample::{NO_THREAD_CACHES, Resource, Sample, TUNABLES_VARIABLE};

use crate::rank::ThisRank;
use crate::{device, substitute};

#[cold]
pub fn end(rank: &ThisRank, buffer: Option<u64>) {
    static ROUNDS: AtomicU64 = AtomicU64::new(0);
    let round = ROUNDS.fetch_add(1, Relaxed) + 1;
    if round == 1 {
        // For a workload that makes no call of the table.
        crate::observe::libraries(rank);
    }
    let allocated = device::take_largest_buffer();
    if Sample::is_due(round) {
        // The device first, so that what asking it loads is in every sample of the process.
        let mut sample = Sample { round, buffer: buffer.or(allocated), ..Sample::default() };
        device::sample(rank, &mut sample);
        let of_process = Sample::take(round);
        sample.held.extend(of_process.held);
        sample.children = of_process.children;
        if rank.plan.workload.is_program() && rank.plan.sample_on.is_none() && has_thread_caches() {
            // Nobody expected this program to mark rounds, and its heap would seem to leak while the caches fill.
            sample.held.remove(&Resource::Heap);
        }
        sample
            .held
            .entry(Resource::Mapped)
            .and_modify(|it| *it = it.saturating_sub(substitute::bytes_mapped()));
        sample.add_launcher(&std::env::var(LAUNCHER_VARIABLE).unwrap_or_default());
        rank.events.emit(&Event::Sample(sample));
    }
}

fn has_thread_caches() -> bool {
    !std::env::var(TUNABLES_VARIABLE).is_ok_and(|tunables| tunables.contains(NO_THREAD_CACHES))
}
