//! The two threads that run a queue.

use std::mem::MaybeUninit;
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::MutexGuard;
use std::time::Duration;

use super::{Failure, Queue, Schedule, Stream, Work, sleep};
use crate::ffi::complain;
use crate::{Error, Notice, Progress, Result};

/// The names of the device thread and the callback thread.
const QUEUE_THREADS: [&str; 2] = ["rankle-device", "rankle-callback"];

/// The pause between the turns of tasks that only wait. It grows by a quarter each time.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// The signals that a thread raises by its own faults, and the one by which rankle asks for its backtrace.
const OWN_SIGNALS: [i32; 8] = {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGURG};
    [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGURG]
};

/// Does not wait for the threads. UCX starts a driver within `dlopen`, and a new thread may need the loader's lock.
pub(super) fn start(queue: &'static Queue) -> Result<()> {
    Notice::DeviceStarted.send();
    let bodies: [fn(&Queue); 2] = [Queue::run_device, Queue::run_callbacks];
    for (name, body) in QUEUE_THREADS.into_iter().zip(bodies) {
        let run = move || {
            Notice::ThreadServesDevice.send();
            // Without this thread, the program would wait for ever and be blamed for it.
            let _ = catch_unwind(|| body(queue));
            std::process::abort()
        };
        let builder = std::thread::Builder::new().name(name.into());
        with_signals_blocked(|| builder.spawn(run)).map_err(Error::Thread)?;
    }
    Ok(())
}

/// A thread inherits the mask of its maker. The program's signals must go to the program's threads.
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in OWN_SIGNALS {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        result
    }
}

fn is_callback(work: &Work) -> bool {
    matches!(work, Work::Callback(_))
}

impl Queue {
    fn run_device(&self) {
        let (mut schedule, mut pause) = (self.lock(), SHORTEST_PAUSE);
        loop {
            if std::mem::take(&mut schedule.has_news) {
                pause = SHORTEST_PAUSE;
            }
            let until_next_due = schedule.release_overdue();
            if schedule.next_ready(None, is_callback).is_some() {
                self.wake_callback_thread.notify_one();
            }
            let mut previous = None;
            while let Some(stream) = schedule.next_ready(previous, |work| !is_callback(work)) {
                schedule = self.give_turn(schedule, stream);
                previous = Some(stream);
            }
            // With no news, each task that has had a turn is waiting.
            let limit = previous.map(|_| pause).into_iter().chain(until_next_due).min();
            schedule = sleep(&self.wake_device_thread, schedule, limit, |schedule| schedule.has_news);
            pause = (pause + pause / 4).min(LONGEST_PAUSE);
        }
    }

    fn run_callbacks(&self) {
        let mut schedule = self.lock();
        loop {
            let mut previous = None;
            while let Some(stream) = schedule.next_ready(previous, is_callback) {
                schedule = self.give_turn(schedule, stream);
                self.wake_device_thread.notify_one();
                previous = Some(stream);
            }
            let has_work = |schedule: &Schedule| schedule.next_ready(None, is_callback).is_some();
            schedule = sleep(&self.wake_callback_thread, schedule, None, has_work);
        }
    }

    /// Runs the first job of `stream` with the schedule unlocked. Work is dropped before anyone can see it finished.
    fn give_turn<'a>(
        &'a self,
        mut schedule: MutexGuard<'a, Schedule>,
        stream: Stream,
    ) -> MutexGuard<'a, Schedule> {
        let work = schedule.replace_first(stream, None).expect("a ready job has its work");
        let health = schedule.check(stream.context);
        drop(schedule);
        let turn = self.run(work, health);
        if !matches!(turn, Ok(Some((_, Progress::Waiting)))) {
            Notice::Progress.send();
        }
        let mut schedule = self.lock();
        match turn {
            Ok(Some((rest, progress))) => {
                schedule.replace_first(stream, Some(rest));
                schedule.has_news |= progress == Progress::Worked;
            }
            over => {
                schedule.finish_first(stream, over.map(drop));
                self.job_finished.notify_all();
            }
        }
        schedule
    }

    /// Returns the work, and what it did, if it needs another turn.
    fn run(&self, work: Work, health: Result<(), Failure>) -> Result<Option<(Work, Progress)>, Failure> {
        match work {
            Work::Callback(callback) => {
                Notice::ThreadServesProgram.send();
                callback(health);
                Notice::ThreadServesDevice.send();
            }
            Work::Bookkeeping(action) => action(),
            _ if health.is_err() => {}
            Work::Step(step) => step().map_err(|error| match error {
                Error::InvalidAddress => Failure::InvalidAddress,
                _ => {
                    complain(&error);
                    Failure::Host
                }
            })?,
            Work::Task(mut task) => match task.advance() {
                Ok(Progress::Done) => {}
                Ok(progress) => return Ok(Some((Work::Task(task), progress))),
                Err(fault) => {
                    self.ledger.note_kernel_fault(self.rank, &fault).unwrap_or_else(|error| complain(&error));
                    return Err(Failure::Kernel(fault.kind));
                }
            },
        }
        Ok(None)
    }
}
