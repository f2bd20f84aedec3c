//! Takes a snapshot of a thread that crashes, from which the harness makes a backtrace.
//!
//! Stacks and programs have crash handlers of their own, and some install theirs only if they find none. So our
//! handler stands in front of theirs and calls it, and the [hooks](crate::hooks) hide it from them.

mod handlers;
mod snapshot;
mod spare_stacks;

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rankle_protocol::layout::{RankDir, SUPERVISOR_VARIABLE};
use rankle_protocol::snapshot::REQUEST;

pub use handlers::{FAULTS, keep_in_front, own_handlers};
pub use spare_stacks::with_spare_stack;

use crate::rank::Quota;
use crate::resolve;
use crate::thread::Errno;

/// The process whose handler is dealing with a crash. The signals and the exit that follow are only effects of it.
static CRASHING: AtomicU32 = AtomicU32::new(0);

pub fn start(folder: &RankDir) {
    if let Some(supervisor) =
        std::env::var(SUPERVISOR_VARIABLE).ok().and_then(|id| id.parse::<libc::c_ulong>().ok())
    {
        // Yama may let only ancestors attach to a process, and the tracer that the supervisor starts is not one.
        // SAFETY: this option takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, supervisor, 0, 0, 0) };
    }
    snapshot::start(folder);
    // SAFETY: the handle is a pseudo-handle.
    match unsafe { resolve::in_library(libc::RTLD_DEFAULT, c"__sanitizer_set_death_callback") } {
        // A sanitizer exits past our hooks. It brings its own stacks, and unmaps whichever one a thread has at its end.
        // SAFETY: that is the function's type.
        Some(set) => unsafe { transmute::<*mut c_void, extern "C" fn(extern "C" fn())>(set)(note_failure) },
        None => spare_stacks::start(),
    }
    handlers::install();
}

/// Takes a snapshot of this thread, which is ending its rank with an error. Only the first counts, since a stack's
/// abort goes on to exit.
pub extern "C" fn note_failure() {
    static FAILING: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if CRASHING.load(Relaxed) != process && FAILING.swap(process, Relaxed) != process {
        snapshot::take_here();
    }
}

/// Notes that the program has dealt with its signal and goes on, as garbage collectors and probes of the CPU do.
pub fn note_survival() {
    if CRASHING.load(Relaxed) != 0 && CRASHING.swap(0, Relaxed) == std::process::id() {
        let _errno = Errno::save();
        snapshot::discard();
    }
}

/// Takes a snapshot of the first thread that crashes. Any other waits for that, since its death would cut it short.
fn note_crash(signal: c_int, registers: &libc::ucontext_t) {
    static ARRIVING: AtomicU32 = AtomicU32::new(0);
    ARRIVING.fetch_add(1, SeqCst);
    let is_first = CRASHING.swap(std::process::id(), SeqCst) != std::process::id();
    if is_first {
        snapshot::take(signal, registers);
    }
    ARRIVING.fetch_sub(1, SeqCst);
    // The wait has an end, since this thread may have crashed within its own snapshot.
    for _ in (0..2000).take_while(|_| !is_first && ARRIVING.load(SeqCst) > 0) {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

unsafe extern "C-unwind" fn on_signal(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    // A program that handles such signals all the time must not be slowed down.
    static SURVIVALS: Quota = Quota::new();
    let theirs = handlers::theirs(signal);
    // SAFETY: the kernel passes both to a handler that asks for them.
    let (cause, registers) = unsafe { (&*details, &*context.cast()) };
    let errno = Errno::save();
    if signal == REQUEST {
        // Go sends this signal to its own threads.
        // SAFETY: a signal that a process has sent has the sender's id.
        if cause.si_code == libc::SI_TKILL && unsafe { cause.si_pid() } as u32 != std::process::id() {
            snapshot::take(signal, registers);
            // Returning would make the thread's system call fail, and the program might answer that in its logs.
            loop {
                std::thread::sleep(std::time::Duration::MAX);
            }
        }
    } else if theirs.is_none() || SURVIVALS.take() {
        note_crash(signal, registers);
    }
    drop(errno);

    match theirs {
        Some(handler) => {
            // SAFETY: these are the arguments of a handler, and one that takes only the first ignores the others.
            unsafe { handler(signal, details, context) };
            // The C library ends the process if a handler returns to `abort`.
            if ![REQUEST, libc::SIGABRT].contains(&signal) && handlers::is_still_handled(signal) {
                note_survival();
            }
        }
        None if signal == REQUEST => {}
        None => handlers::die_of(signal, cause),
    }
}
