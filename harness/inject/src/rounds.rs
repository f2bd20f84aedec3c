//! The ends of rounds, where a rank's use of resources is sampled.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::Event;
use rankle_protocol::layout::LAUNCHER_VARIABLE;
use rankle_protocol::sample::{
    NO_THREAD_CACHES, Resource, Sample, TUNABLES_VARIABLE, descendants, leave_out_tracer,
};
use rankle_protocol::trace::RoundEnd;

use crate::rank::ThisRank;
use crate::tracer::Tracer;
use crate::{device, relocations, substitute};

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
        device::let_kernels_finish(rank);
        let is_traced = Tracer::get().is_some();
        if is_traced {
            rank.journal.publish_round_end(RoundEnd { round: round as u32, process: std::process::id() });
            // A plug-in that the stack has loaded may release buffers through functions that need stubs.
            rank.plan.device.inspect(|_| relocations::rewrite_new_objects());
        }
        // The device first, so that what asking it loads is in every sample of the process.
        let mut sample = Sample { round, buffer: buffer.or(allocated), ..Sample::default() };
        device::sample(rank, &mut sample);
        let of_process = Sample::take(round);
        sample.held.extend(of_process.held);
        sample.children = of_process.children;
        if is_traced {
            leave_out_tracer(&mut sample.held, rank.journal.tracer_memory(&[std::process::id()]));
            leave_out_tracer(&mut sample.children, rank.journal.tracer_memory(&descendants("self")));
        }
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
