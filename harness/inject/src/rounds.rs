//! The ends of rounds, where a rank's holdings are sampled.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::Event;
use rankle_protocol::layout::LAUNCHER_VARIABLE;
use rankle_protocol::sample::{Resource, Sample};

use crate::rank::ThisRank;
use crate::thread::Errno;
use crate::{device, substitute};

/// See [`rankle_protocol::sample::END_ROUND`].
#[unsafe(no_mangle)]
extern "C" fn rankle_end_round(buffer: u64) {
    let _errno = Errno::save();
    if let Some(rank) =
        ThisRank::get().filter(|it| it.plan.sample_on.is_none() && it.plan.sample_every.is_none())
    {
        end(rank, (buffer > 0).then_some(buffer));
    }
}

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
        sample
            .held
            .entry(Resource::Mapped)
            .and_modify(|it| *it = it.saturating_sub(substitute::bytes_mapped()));
        sample.add_launcher(&std::env::var(LAUNCHER_VARIABLE).unwrap_or_default());
        rank.events.emit(&Event::Sample(sample));
    }
}
