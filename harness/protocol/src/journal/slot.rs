//! One thread's place in a journal.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::time::Duration;

use super::CallSite;
use crate::call::{Arg, Call, Kind};

const NOT_AN_ARGUMENT: i64 = i64::MIN;
const OUTSIDE: u32 = 0;
const INSIDE: u32 = 1;
const AFTER_EMPTY_POLL: u32 = 2;
/// A loop may poll for several things before it works, so several gaps in a row are measured.
const GAPS_MEASURED: u32 = 32;

/// The arguments that a journal keeps for the call in progress.
pub const KEPT_ARGUMENTS: [Arg; 5] = [Arg::Count, Arg::Size, Arg::Peer, Arg::Tag, Arg::Root];

/// One thread's place in the journal.
#[repr(C, align(128))]
pub struct Slot {
    /// The thread's id, or 0 if the slot is free.
    pub(super) thread: AtomicU32,
    /// The call in progress, or the last one, numbered from 1.
    call: AtomicU32,
    /// One of [`OUTSIDE`], [`INSIDE`] and [`AFTER_EMPTY_POLL`].
    place: AtomicU32,
    /// The call in progress, likewise, if that is a query or is not [described](Call::is_described). It is forgotten
    /// when it returns, so that a place such as "after MPI_Recv" names a call that tells something.
    minor: AtomicU32,
    steps: AtomicU64,
    empty_polls: AtomicU64,
    arguments: [AtomicI64; KEPT_ARGUMENTS.len()],
    /// How many more gaps between polls the rank supervisor wants measured.
    gaps_wanted: AtomicU32,
    gaps: AtomicU32,
    /// The thread's CPU time in those gaps, in nanoseconds.
    gap_time: AtomicU64,
    /// Its CPU time at the start of the gap that is being measured, or 0.
    gap_start: AtomicU64,
}

impl Slot {
    /// The thread enters `call`. `argument` gives each of the [`KEPT_ARGUMENTS`] that it has, by its place there.
    #[inline(always)]
    pub fn enter(&self, call: Call, argument: impl Fn(usize) -> Option<i64>) {
        match call.kind() {
            Kind::Query => return self.minor.store(call.index() as u32 + 1, Relaxed),
            Kind::Poll(_) if self.gap_start.load(Relaxed) != 0 => self.end_gap(),
            Kind::Poll(_) => {}
            _ if !call.is_described() => {
                self.step();
                self.place.store(OUTSIDE, Relaxed);
                return self.minor.store(call.index() as u32 + 1, Relaxed);
            }
            _ => self.step(),
        }
        for (role, kept) in self.arguments.iter().enumerate() {
            kept.store(argument(role).unwrap_or(NOT_AN_ARGUMENT), Relaxed);
        }
        self.call.store(call.index() as u32 + 1, Relaxed);
        self.place.store(INSIDE, Relaxed);
    }

    /// The thread leaves its call. A poll that found nothing has not `advanced`.
    #[inline]
    pub fn leave(&self, advanced: bool) {
        if let Some(minor) = numbered(&self.minor) {
            self.minor.store(0, Relaxed);
            if minor.kind() != Kind::Query {
                self.step();
            }
            return;
        }
        self.place.store(if advanced { OUTSIDE } else { AFTER_EMPTY_POLL }, Relaxed);
        if advanced {
            return self.step();
        }
        bump(&self.empty_polls);
        if self.gaps_wanted.load(Relaxed) > 0 {
            self.gap_start.store(cpu_time(), Relaxed);
        }
    }

    /// Runs the program's `callback`, which the stack has called from within the call in progress.
    pub fn call_back<T>(&self, callback: impl FnOnce() -> T) -> T {
        let words = [&self.call, &self.place, &self.minor];
        let (saved, arguments) =
            (words.map(|it| it.load(Relaxed)), self.arguments.each_ref().map(|it| it.load(Relaxed)));
        self.minor.store(0, Relaxed);
        self.leave(true);
        let result = callback();
        words.iter().zip(saved).for_each(|(word, value)| word.store(value, Relaxed));
        self.arguments.iter().zip(arguments).for_each(|(word, value)| word.store(value, Relaxed));
        result
    }

    /// The thread has ended.
    pub fn release(&self) {
        self.thread.store(0, Relaxed);
    }

    #[inline]
    fn step(&self) {
        bump(&self.steps);
        self.gap_start.store(0, Relaxed);
    }

    #[cold]
    fn end_gap(&self) {
        self.gap_time.fetch_add(cpu_time().saturating_sub(self.gap_start.swap(0, Relaxed)), Relaxed);
        self.gaps.fetch_add(1, Relaxed);
        let _ = self.gaps_wanted.fetch_update(Relaxed, Relaxed, |wanted| wanted.checked_sub(1));
    }

    /// The mean CPU time that the thread has spent between polls since this was last asked, if it has polled.
    pub fn take_work_between_polls(&self) -> Option<Duration> {
        let (time, gaps) = (self.gap_time.swap(0, Relaxed), self.gaps.swap(0, Relaxed));
        self.gaps_wanted.store(GAPS_MEASURED, Relaxed);
        Duration::from_nanos(time).checked_div(gaps)
    }

    /// Changes whenever the thread enters or leaves a call, but for queries and polls that find nothing.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// How many of its polls have found nothing.
    pub fn empty_polls(&self) -> u64 {
        self.empty_polls.load(Relaxed)
    }

    /// The call in progress, if there is one.
    pub fn current_call(&self) -> Option<Call> {
        numbered(&self.minor).or(self.last_call().filter(|_| self.place.load(Relaxed) == INSIDE))
    }

    /// Whether the thread is outside the stack, and its latest call was a poll that found nothing.
    pub fn has_polled_in_vain(&self) -> bool {
        self.place.load(Relaxed) == AFTER_EMPTY_POLL
    }

    /// The call in progress, or else the last one, but for minor ones.
    pub fn last_call(&self) -> Option<Call> {
        numbered(&self.call)
    }

    /// The call in progress, or else the last one.
    pub(super) fn site(&self) -> Option<CallSite> {
        if let Some(minor) = numbered(&self.minor) {
            return Some(CallSite { name: minor.name().to_owned(), arguments: Default::default() });
        }
        let arguments = KEPT_ARGUMENTS.iter().zip(&self.arguments);
        let arguments = arguments.map(|(role, value)| (role.label().to_owned(), value.load(Relaxed)));
        Some(CallSite {
            name: self.last_call()?.name().to_owned(),
            arguments: arguments.filter(|(_, value)| *value != NOT_AN_ARGUMENT).collect(),
        })
    }
}

#[inline]
fn numbered(call: &AtomicU32) -> Option<Call> {
    Call::ALL.get((call.load(Relaxed) as usize).checked_sub(1)?).copied()
}

/// Adds one without a locked instruction: a slot has one writer, and readers only look for change.
#[inline]
fn bump(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
}

/// Of the calling thread, in nanoseconds.
#[cold]
fn cpu_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills `time` in.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
