//! The two threads that run a queue.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::MutexGuard;
use std::time::Duration;

use super::{Failure, Queue, Schedule, Stream, Work, sleep};
use crate::ffi::complain;
use crate::{Error, Notice, Progress, Result};

/// The pause between the turns of tasks that only wait. It grows by a quarter each time.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// The signals that a thread raises by its own faults, and the one by which rankle asks for its backtrace.
const OWN_SIGNALS: [i32; 8] = {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGURG};
    [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGURG]
};

/// UCX starts a driver within `dlopen`, and a library's constructor may wait for a stream. A thread of Rust's needs the
/// loader's lock to start, so these are plain POSIX threads, and nothing here waits for them.
pub(super) fn start(queue: &'static Queue) -> Result<()> {
    Notice::DeviceStarted.send();
    for body in [device_thread, callback_thread] {
        let (mut thread, argument) = (MaybeUninit::uninit(), std::ptr::from_ref(queue).cast_mut().cast());
        // SAFETY: `thread` is only written, and both bodies take a queue that is never freed.
        match with_signals_blocked(|| unsafe {
            libc::pthread_create(thread.as_mut_ptr(), null(), body, argument)
        }) {
            0 => {}
            error => return Err(Error::Thread(io::Error::from_raw_os_error(error))),
        }
    }
    Ok(())
}

// A panic aborts at these two functions. Without its thread, a program would wait for ever and be blamed for that.

extern "C" fn device_thread(queue: *mut c_void) -> *mut c_void {
    enter(c"rankle-device", queue).run_device()
}

extern "C" fn callback_thread(queue: *mut c_void) -> *mut c_void {
    enter(c"rankle-callback", queue).run_callbacks()
}

fn enter(name: &CStr, queue: *mut c_void) -> &'static Queue {
    Notice::ThreadServesDevice.send();
    // A thread's first allocation gives it an arena, which must not look like growth in a later sample.
    drop(std::hint::black_box(Box::new(0_u8)));
    // SAFETY: the name is a short C string, and `start` has passed a queue that is never freed.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        &*queue.cast()
    }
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
    fn run_device(&self) -> ! {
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

    fn run_callbacks(&self) -> ! {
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
            Work::Marker(action) | Work::Bookkeeping(action) => action(),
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
