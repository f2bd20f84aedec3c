//! Which threads a stack starts for itself. Those may spin or wake for ever, and say nothing about progress.

use std::ffi::c_void;

use super::{RealCall, hooks};
use crate::rank::ThisRank;
use crate::thread;

hooks! {
    pthread_create => create;
}

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// # Safety
/// The words are those of `pthread_create`.
unsafe fn create(words @ [thread, attributes, routine, argument]: [usize; 4], real: RealCall) -> usize {
    if !thread::with(|it| it.works_for_stack() || it.in_driver.get().is_some()) {
        return real(words);
    }
    let theirs = Box::into_raw(Box::new([routine, argument]));
    let status = real([thread, attributes, run as Routine as usize, theirs as usize]);
    if status as i32 != 0 {
        // SAFETY: no thread has started that would take it.
        drop(unsafe { Box::from_raw(theirs) });
    }
    status
}

unsafe extern "C-unwind" fn run(theirs: *mut c_void) -> *mut c_void {
    // SAFETY: `create` has made it for this thread.
    let [routine, argument] = *unsafe { Box::from_raw(theirs.cast::<[usize; 2]>()) };
    ThisRank::joined().inspect(|rank| thread::with(|thread| thread.become_stacks_own(&rank.journal)));
    // SAFETY: these are the routine and the argument that `pthread_create` was given.
    unsafe { std::mem::transmute::<usize, Routine>(routine)(argument as *mut c_void) }
}
