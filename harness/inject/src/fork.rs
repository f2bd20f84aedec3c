//! State that the child of a `fork` does not inherit.
//!
//! A lock that another thread holds at a `fork` stays locked in the child for ever. And the handles of a stack mean
//! nothing there, so the child is better off with none of our records of them.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// How many forks lie between the program's start and this process.
static GENERATION: AtomicU32 = AtomicU32::new(0);

pub fn watch() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        crate::thread::after_fork();
        crate::rank::after_fork();
        crate::signals::own_handlers();
    }
    // SAFETY: a preloaded library is never unloaded, and the handler only stores to memory.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// A value behind a lock. The child of a `fork` starts with a default one.
pub struct ProcessLocal<T>(AtomicPtr<(u32, Mutex<T>)>);

impl<T: Default + Send> ProcessLocal<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        loop {
            let current = self.0.load(Acquire);
            // SAFETY: a value that has been stored is never freed.
            let stored = unsafe { current.as_ref() };
            if let Some((_, value)) = stored.filter(|it| it.0 == GENERATION.load(Relaxed)) {
                return value.lock().unwrap_or_else(PoisonError::into_inner);
            }
            let fresh = Box::into_raw(Box::new((GENERATION.load(Relaxed), Mutex::default())));
            if self.0.compare_exchange(current, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: another thread was first, so nobody has seen this one.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}
