//! A rank program's place in its job.

use std::ffi::c_int;
use std::fmt::Display;
use std::process::ExitCode;

use rankle_protocol::event::{CANNOT_RECORD, Event, EventLog, give_up};
use rankle_protocol::guard;
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::sample::END_ROUND;
use rankle_protocol::units::Rank;

/// Why a workload does not go on.
#[derive(Debug)]
pub enum Stop {
    /// A call of the stack failed. `inject` has recorded that, or [`Job::error`] has.
    Failed,
    /// The workload cannot run, for a reason that says nothing about the stack.
    Unable(String),
}

/// The result of any part of a workload.
pub type Step<T = ()> = Result<T, Stop>;

/// Stops at a failed call that `inject` sees, and whose failure it has therefore recorded.
pub fn succeeded(status: c_int) -> Step {
    if status == 0 { Ok(()) } else { Err(Stop::Failed) }
}

/// This rank's view of its job.
pub struct Job {
    pub folder: JobDir,
    pub plan: Plan,
    pub rank: Rank,
    events: EventLog,
    end_round: extern "C" fn(u64),
}

/// Runs `workload` as this process's rank.
pub fn main(workload: fn(&Job) -> Step) -> ExitCode {
    let job: &Job = Box::leak(Box::new(Job::join().unwrap_or_else(|reason| give_up(&reason))));
    crate::allocator::JOB.get_or_init(|| job);
    // A panic in rankle must not be mistaken for a crash of the stack.
    std::panic::set_hook(Box::new(|panic| give_up(&panic.to_string())));
    match workload(job) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Stop::Failed) => ExitCode::FAILURE,
        Err(Stop::Unable(reason)) => {
            job.emit(&Event::Unable { reason });
            ExitCode::from(CANNOT_RECORD as u8)
        }
    }
}

impl Job {
    fn join() -> Result<Self, String> {
        let (folder, rank) =
            JobDir::of_this_rank().ok_or("this program is started by rankle, not by hand")?;
        let plan = read_json(&folder.plan()).map_err(|error| format!("cannot read the plan: {error}"))?;
        let events = EventLog::open(&folder.rank(rank).events())
            .map_err(|error| format!("cannot open the rank's events: {error}"))?;
        // SAFETY: the name is a C string, and `inject` exports it with this signature.
        let end_round: Option<extern "C" fn(u64)> =
            unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, END_ROUND.as_ptr())) };
        Ok(Self { folder, plan, rank, events, end_round: end_round.ok_or("inject is not loaded")? })
    }

    /// Records an event.
    pub fn emit(&self, event: &Event) {
        self.events.emit(event);
    }

    /// Records a figure or a fact for the result to show.
    pub fn note(&self, name: &str, value: impl Into<serde_json::Value>) {
        self.emit(&Event::Note { name: name.to_owned(), value: value.into() });
    }

    /// Records the failure of a call that `inject` does not see.
    pub fn error(&self, call: &str, code: i64) -> Stop {
        self.emit(&Event::Error { call: call.to_owned(), code, class: None, message: None });
        Stop::Failed
    }

    /// Stops at a failed call that `inject` does not see, and records it.
    pub fn check(&self, call: &str, status: impl Into<i64>) -> Step {
        match status.into() {
            0 => Ok(()),
            code => Err(self.error(call, code)),
        }
    }

    /// Samples what the rank holds. `buffer` is the size of the round's buffer, or 0.
    pub fn end_round(&self, buffer: u64) {
        (self.end_round)(buffer);
    }

    /// Records any difference between what arrived and what was sent, and says whether there was none.
    pub fn verify<T>(&self, what: &str, arrived: &[T], sent: impl Fn(usize) -> T) -> bool
    where
        T: PartialEq + Display,
    {
        let mut wrong = arrived.iter().enumerate().filter(|(index, value)| **value != sent(*index));
        let Some((index, value)) = wrong.next() else { return true };
        let (count, total, right) = (wrong.count() + 1, arrived.len(), sent(index));
        let detail =
            format!("{what}: {count} of {total} elements are wrong; [{index}] is {value}, not {right}");
        self.emit(&Event::WrongData { detail });
        false
    }

    /// Records any write to a guard zone. `place` is such as `past the buffer`.
    pub fn verify_guard(&self, place: impl Display, zone: &[u8]) {
        if let Some(damage) = guard::damage(zone) {
            self.emit(&Event::Overrun { detail: format!("{} bytes {place} were written", damage.len()) });
        }
    }
}
