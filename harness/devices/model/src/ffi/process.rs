//! A driver's state in the process that has loaded it.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Ledger;

/// State that exists once the driver has started, and only in the process that started it. A forked
/// child that could use it would free its parent's buffers.
#[derive(Debug)]
pub struct PerProcess<T> {
    /// The process that has started the state, and the state.
    started: OnceLock<(u32, Mutex<T>)>,
    /// Held while the state is made, since that starts threads and must happen only once.
    starting: Mutex<()>,
    /// Where the state goes in a forked child that has been allowed one of its own.
    of_child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    /// Creates the holder, with no state yet.
    pub const fn new() -> Self {
        Self { started: OnceLock::new(), starting: Mutex::new(()), of_child: OnceLock::new() }
    }

    /// Makes the state, unless there is one.
    pub fn start<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<(), E> {
        let own = self.latest();
        if own.started.get().is_none() {
            let _guard = own.starting.lock().unwrap_or_else(PoisonError::into_inner);
            if own.started.get().is_none() {
                let _ = own.started.set((std::process::id(), Mutex::new(make()?)));
            }
        }
        Ok(())
    }

    /// Lets a forked child start a state of its own, if the parent's `was_shut_down` at the fork.
    pub fn leave_parent_if(&self, was_shut_down: impl FnOnce(&T) -> bool) {
        let latest = self.latest();
        let inherited = latest.started.get().filter(|(owner, _)| *owner != std::process::id());
        if inherited.is_some_and(|(_, state)| state.try_lock().is_ok_and(|state| was_shut_down(&state))) {
            latest.of_child.get_or_init(Box::default);
        }
    }

    /// Locks the state. Returns `None` if it was not started in this process.
    pub fn lock(&self) -> Option<MutexGuard<'_, T>> {
        let (_, state) = self.latest().started.get().filter(|(owner, _)| *owner == std::process::id())?;
        Some(state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn latest(&self) -> &Self {
        self.of_child.get().map_or(self, |child| child.latest())
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Reports a failure of the virtual device itself, which no vendor's code could explain.
pub fn complain(reason: &dyn Display) {
    let _ = std::io::stderr().write_all(format!("rankle virtual device: {reason}\n").as_bytes());
}

/// Names `call` in the ledger as one that was answered with "not supported".
pub fn note_unsupported(call: &str) {
    let noted = Ledger::from_env().and_then(|ledger| ledger.map(|it| it.note_unsupported(call)).transpose());
    if let Err(error) = noted {
        complain(&format_args!("{call} is not supported, and that could not be recorded: {error}"));
    }
}
