//! Keeps our signal handler in front of the program's.
//!
//! The kernel has the program's own flags and mask with our handler, so it treats the signal as it would without us.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};

use libc::{SIG_DFL, SIG_IGN, sighandler_t};
use rankle_protocol::snapshot::REQUEST;

use crate::hooks::signals::real_sigaction;

/// The signals that an instruction raises. It raises them again when the handler returns.
pub const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const OTHERS: [c_int; 5] = [libc::SIGABRT, libc::SIGTRAP, libc::SIGSYS, libc::SIGPIPE, REQUEST];

type Handler = unsafe extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The handler and the flags that the program has set for each signal.
static THEIRS: [(AtomicUsize, AtomicI32); 32] =
    [const { (AtomicUsize::new(SIG_DFL), AtomicI32::new(0)) }; 32];
/// The process that those belong to. The child of a `vfork` has handlers of its own, but shares this memory.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub fn install() {
    FAULTS.into_iter().chain(OTHERS).for_each(stand_in_front);
    own_handlers();
}

/// Makes this process the owner of the handlers that it has inherited.
pub fn own_handlers() {
    OWNER.store(std::process::id(), Relaxed);
}

/// What the program has set for a signal, to be shown to it in place of our handler.
pub struct Hidden(sighandler_t, c_int);

impl Hidden {
    pub fn show_in(&self, handler: &mut sighandler_t, flags: &mut c_int) {
        if *handler == ours() {
            (*handler, *flags) = (self.0, self.1);
        }
    }
}

/// Makes a call of the program that reads or sets the action for `signal`, and then stands in front of any new handler.
pub fn keep_in_front(signal: c_int, call: impl FnOnce(Hidden) -> usize) -> usize {
    if !FAULTS.contains(&signal) && !OTHERS.contains(&signal) {
        return call(Hidden(SIG_DFL, 0));
    }
    let (handler, flags) = &THEIRS[signal as usize];
    let result = call(Hidden(handler.load(Relaxed), flags.load(Relaxed)));
    if OWNER.load(Relaxed) == std::process::id() {
        let _errno = crate::thread::Errno::save();
        stand_in_front(signal);
    }
    result
}

pub fn theirs(signal: c_int) -> Option<Handler> {
    // SAFETY: it is a handler that the program has installed, or `SIG_DFL`, which is null.
    unsafe { std::mem::transmute::<usize, Option<Handler>>(THEIRS[signal as usize].0.load(Relaxed)) }
}

/// Whether the program would handle `signal` once more. A handler that is to end its process resets the action.
pub fn is_still_handled(signal: c_int) -> bool {
    action_of(signal).sa_sigaction == ours() && theirs(signal).is_some()
}

/// Has the process die of `signal` as soon as our handler returns, with the registers that it had.
pub fn die_of(signal: c_int, cause: &libc::siginfo_t) {
    let default = libc::sigaction { sa_sigaction: SIG_DFL, ..action_of(signal) };
    // SAFETY: the action is valid, and raising a signal takes no pointer.
    unsafe {
        real_sigaction(signal, &default, null_mut());
        if !FAULTS.contains(&signal) || cause.si_code <= 0 {
            libc::raise(signal);
        }
    }
}

fn ours() -> sighandler_t {
    super::on_signal as Handler as sighandler_t
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the call only fills it in.
    unsafe {
        let mut action = std::mem::zeroed();
        real_sigaction(signal, null(), &mut action);
        action
    }
}

fn stand_in_front(signal: c_int) {
    let mut action = action_of(signal);
    // An ignored signal must stay so, since programs that this one starts inherit that.
    if [SIG_IGN, ours()].contains(&action.sa_sigaction) {
        return;
    }
    let (handler, flags) = &THEIRS[signal as usize];
    handler.store(action.sa_sigaction, Relaxed);
    flags.store(action.sa_flags, Relaxed);
    action.sa_flags |= libc::SA_SIGINFO;
    if action.sa_sigaction == SIG_DFL {
        action.sa_flags |= libc::SA_RESTART | libc::SA_ONSTACK;
    } else if signal == libc::SIGSEGV {
        action.sa_flags |= libc::SA_ONSTACK;
    }
    action.sa_sigaction = ours();
    // SAFETY: the action is valid.
    unsafe { real_sigaction(signal, &action, null_mut()) };
}
