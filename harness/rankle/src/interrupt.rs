//! Interrupts all running jobs, as for Ctrl-C.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends all running jobs with [`Error::Interrupted`](crate::Error::Interrupted), and refuses new ones.
/// A signal handler may call it.
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

/// Whether [`interrupt()`] was called.
pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
