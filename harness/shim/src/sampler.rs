//! Samples a rank's resources at fixed intervals. It measures from outside, so the program need not make any call.

use std::time::{Duration, Instant};

use rankle_protocol::call::Kind;
use rankle_protocol::event::{Event, EventLog};
use rankle_protocol::journal::Journal;
use rankle_protocol::plan::Plan;
use rankle_protocol::sample::{Resource, Sample, leave_out_tracer};
use rankle_protocol::trace::RoundEnd;

pub struct Sampler<'a> {
    journal: &'a Journal,
    plan: &'a Plan,
    interval: Duration,
    /// The ids of the launcher's processes.
    launcher: &'a str,
    round: u64,
    ended: Instant,
}

impl<'a> Sampler<'a> {
    pub fn new(journal: &'a Journal, plan: &'a Plan, interval: Duration, launcher: &'a str) -> Self {
        Self { journal, plan, interval, launcher, round: 0, ended: Instant::now() }
    }

    pub fn time_left(&self) -> Duration {
        self.interval.saturating_sub(self.ended.elapsed())
    }

    /// Ends a round if that is due. All processes of the rank count together.
    pub fn tick(&mut self, events: &EventLog) {
        if !self.time_left().is_zero() {
            return;
        }
        self.ended = Instant::now();
        // Skip start-up and shutdown: what a stack allocates as it starts is no leak, and what it frees as it ends
        // would hide one.
        if self
            .journal
            .calls_in_progress(&self.plan.interception.calls)
            .any(|call| matches!(call.kind(), Kind::Start | Kind::Finish))
        {
            return;
        }
        self.round += 1;
        if Sample::is_due(self.round) {
            self.journal.publish_round_end(RoundEnd { round: self.round as u32, process: 0 });
            let processes = crate::wrapper::rank_processes(self.plan);
            let mut sample = Sample::take_of(self.round, &processes);
            leave_out_tracer(&mut sample.held, self.journal.tracer_memory(&processes));
            let heaps = processes.iter().filter_map(|process| self.journal.heap_of(*process));
            sample.held.extend(heaps.reduce(u64::saturating_add).map(|bytes| (Resource::Heap, bytes)));
            sample.add_launcher(self.launcher);
            events.emit(&Event::Sample(sample));
        }
    }
}
