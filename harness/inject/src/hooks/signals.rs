//! The calls with which a program sets signal handlers and blocks signals. It must not see [our handler](crate::signals),
//! nor put it out of action.

use std::ffi::c_int;

use super::{RealCall, hooks};
use crate::signals::{FAULTS, keep_in_front};

hooks! {
    sigaction => set_action;
    signal bsd_signal ssignal sysv_signal __sysv_signal sigset => set_handler;
    sigprocmask pthread_sigmask => set_mask;
}

/// `sigaction`, past our hook.
///
/// # Safety
/// These are valid arguments of that call.
pub unsafe fn real_sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) {
    // SAFETY: the caller vouches for them.
    unsafe { sigaction::REAL.call([signal as usize, new as usize, old as usize, 0]) };
}

/// # Safety
/// The words are those of `sigaction`.
unsafe fn set_action(words @ [signal, _, old, _]: [usize; 4], real: RealCall) -> usize {
    keep_in_front(signal as c_int, |hidden| {
        let status = real(words);
        // SAFETY: a call that has succeeded has filled in the old action, if there is room for one.
        if let (0, Some(old)) = (status as c_int, unsafe { (old as *mut libc::sigaction).as_mut() }) {
            hidden.show_in(&mut old.sa_sigaction, &mut old.sa_flags);
        }
        status
    })
}

unsafe fn set_handler(words: [usize; 4], real: RealCall) -> usize {
    keep_in_front(words[0] as c_int, |hidden| {
        let mut old = real(words);
        hidden.show_in(&mut old, &mut 0);
        old
    })
}

/// Worker threads often block all signals. A fault cannot be blocked: it then kills the process past any handler.
///
/// # Safety
/// The words are those of `sigprocmask`.
unsafe fn set_mask(words @ [how, set, old, _]: [usize; 4], real: RealCall) -> usize {
    // SAFETY: the set is null or valid, and only our copy of it is changed.
    unsafe {
        match (set as *const libc::sigset_t).as_ref().copied().filter(|_| how as c_int != libc::SIG_UNBLOCK) {
            Some(mut set) if FAULTS.iter().all(|fault| libc::sigismember(&set, *fault) == 1) => {
                FAULTS.iter().for_each(|fault| _ = libc::sigdelset(&mut set, *fault));
                real([how, &raw const set as usize, old, 0])
            }
            _ => real(words),
        }
    }
}
