//! The work that a process has put on its streams.
//!
//! The *device thread* gives turns to the first job of every stream, so that kernels which wait for each other all
//! get on. The *callback thread* calls the program's functions, which may block. Neither holds a lock while it works.
//!
//! A copy that started at once would usually win the race against a program that forgot to wait for it. So copies are
//! held back until something waits or asks for them, or for work that follows them, or until a delay has passed.

mod copies;
mod kernel;
mod schedule;
mod stream;
mod threads;
mod work;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use copies::{Completion, Residence};
use schedule::Schedule;
pub use stream::{Fence, Stream, StreamKind};
pub use work::{Event, Failure, Work};

use crate::{Ledger, Result};

/// How long a query that finds work pending leaves the CPU to the device thread. Programs ask in a tight loop.
const QUERY_PAUSE: Duration = Duration::from_micros(200);

/// The streams of one process, and the threads that run them.
pub struct Queue {
    /// Where the faults of kernels are noted, and in whose name.
    ledger: Ledger,
    rank: Option<u32>,
    schedule: Mutex<Schedule>,
    wake_device_thread: Condvar,
    wake_callback_thread: Condvar,
    job_finished: Condvar,
}

impl Queue {
    /// Starts the threads, which last as long as the process. A forked child has none, and must not use the queue.
    pub fn start(ledger: Ledger, rank: Option<u32>) -> Result<&'static Self> {
        let queue = Box::leak(Box::new(Self {
            ledger,
            rank,
            schedule: Mutex::new(Schedule::new()),
            wake_device_thread: Condvar::new(),
            wake_callback_thread: Condvar::new(),
            job_finished: Condvar::new(),
        }));
        threads::start(queue)?;
        Ok(queue)
    }

    /// Puts `work` at the end of `stream`. It never blocks, so a driver may hold its lock.
    pub fn submit(&self, stream: Stream, work: Work) {
        self.submit_after(stream, &Fence::default(), work);
    }

    /// Gives the waiting tasks a turn at once, since what they wait for may have happened.
    pub fn wake(&self) {
        self.lock().has_news = true;
        self.wake_device_thread.notify_one();
    }

    /// Makes all later work of `stream` wait for `fence`.
    pub fn order_after(&self, stream: Stream, fence: &Fence) {
        if !self.lock().has_passed(fence) {
            self.submit_after(stream, fence, Work::Marker(Box::new(|| ())));
        }
    }

    /// Records an event at the end of `stream`.
    pub fn record(&self, stream: Stream) -> Event {
        let (mut event, stamp) = Event::recorded(self.stream_fence(stream));
        if event.fence.marks.is_empty() {
            stamp();
        } else {
            event.fence = self.submit_after(stream, &Fence::default(), Work::Marker(Box::new(stamp)));
        }
        event
    }

    /// The work that the next job of `stream` would follow.
    pub fn stream_fence(&self, stream: Stream) -> Fence {
        self.lock().fence(stream.context, |other| stream.is_ordered_with(other))
    }

    /// The work on all streams of `context`.
    pub fn context_fence(&self, context: u64) -> Fence {
        self.lock().fence(context, |_| true)
    }

    /// Whether the next job of `stream` would follow nothing. Unlike [`Queue::query`], this starts no work.
    pub fn is_idle(&self, stream: Stream) -> bool {
        self.stream_fence(stream).marks.is_empty()
    }

    /// Blocks until the work before `fence` is over. The caller must not hold its driver's lock.
    pub fn wait(&self, fence: &Fence) -> Result<(), Failure> {
        self.wait_at_most(fence, None).map(drop)
    }

    /// Like [`Queue::wait`], but gives up after `limit`. Returns whether the work is over.
    pub fn wait_within(&self, fence: &Fence, limit: Duration) -> Result<bool, Failure> {
        Ok(self.wait_at_most(fence, Some(limit))? || self.lock().has_passed(fence))
    }

    /// Whether the work before `fence` is over. The caller must not hold its driver's lock.
    pub fn query(&self, fence: &Fence) -> Result<bool, Failure> {
        self.wait_at_most(fence, Some(QUERY_PAUSE))
    }

    /// Fails once any work of `context` has failed. Its other work is then dropped.
    pub fn check(&self, context: u64) -> Result<(), Failure> {
        self.lock().check(context)
    }

    /// Forgets the failure of a context that has been destroyed.
    pub fn forget(&self, context: u64) {
        self.lock().failures.remove(&context);
    }

    fn submit_after(&self, stream: Stream, after: &Fence, work: Work) -> Fence {
        let mut schedule = self.lock();
        let fence = schedule.push(stream, after, work);
        if schedule.has_news {
            self.wake_device_thread.notify_one();
        }
        fence
    }

    /// Every wait and every query comes through here. Returns whether the fence had passed when it was called.
    fn wait_at_most(&self, fence: &Fence, limit: Option<Duration>) -> Result<bool, Failure> {
        let mut schedule = self.lock();
        let had_passed = schedule.has_passed(fence);
        if !had_passed {
            if schedule.release(&fence.marks) {
                self.wake_device_thread.notify_one();
            }
            schedule = sleep(&self.job_finished, schedule, limit, |schedule| schedule.has_passed(fence));
        }
        schedule.check(fence.context).map(|()| had_passed)
    }

    fn lock(&self) -> MutexGuard<'_, Schedule> {
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Unlocks the schedule until `is_over` holds or `limit` has passed.
fn sleep<'a>(
    alarm: &Condvar,
    schedule: MutexGuard<'a, Schedule>,
    limit: Option<Duration>,
    is_over: impl Fn(&Schedule) -> bool,
) -> MutexGuard<'a, Schedule> {
    let goes_on = |schedule: &mut Schedule| !is_over(schedule);
    match limit {
        Some(limit) => {
            alarm.wait_timeout_while(schedule, limit, goes_on).unwrap_or_else(PoisonError::into_inner).0
        }
        None => alarm.wait_while(schedule, goes_on).unwrap_or_else(PoisonError::into_inner),
    }
}
