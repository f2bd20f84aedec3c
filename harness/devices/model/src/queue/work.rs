//! What can be put on a stream.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Fence;
use crate::{KernelFaultKind, Result, Task};

/// One job for a stream.
pub enum Work {
    /// A copy or a fill. It is held back until it is needed.
    Step(Box<dyn FnOnce() -> Result<()> + Send>),
    /// The recording of an event, or a wait for one. It is held back too, so that it does not start what it follows.
    Marker(Box<dyn FnOnce() + Send>),
    /// A kernel, or other work that may wait. It is not held back, since a peer may be waiting for it.
    Task(Box<dyn Task>),
    /// Something short that is neither held back nor dropped when the context has failed, such as a free.
    Bookkeeping(Box<dyn FnOnce() + Send>),
    /// A function of the program's. It is not held back either, and is called even if the context has failed.
    Callback(Box<dyn FnOnce(Result<(), Failure>) + Send>),
}

impl Work {
    /// Makes a [`Work::Step`].
    pub fn step(step: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::Step(Box::new(step))
    }

    /// Makes a [`Work::Bookkeeping`].
    pub fn bookkeeping(action: impl FnOnce() + Send + 'static) -> Self {
        Self::Bookkeeping(Box::new(action))
    }

    /// Makes a [`Work::Callback`].
    pub fn callback(callback: impl FnOnce(Result<(), Failure>) + Send + 'static) -> Self {
        Self::Callback(Box::new(callback))
    }

    /// Makes a [`Work::Callback`] that does nothing if the context has failed.
    pub fn host_function(function: impl FnOnce() + Send + 'static) -> Self {
        Self::callback(|health| _ = health.map(|()| function()))
    }
}

/// Why a context can do no more work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A kernel was stopped.
    Kernel(KernelFaultKind),
    /// A copy met host memory that was no longer there.
    InvalidAddress,
    /// The host let the virtual device down, as with a full disk. The reason went to standard error.
    Host,
}

/// One recording of an event. The default is an event that was never recorded.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// The work that it follows.
    pub fence: Fence,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Event {
    /// Whether it was recorded, even if it has not happened yet.
    pub fn is_recorded(&self) -> bool {
        self.time.is_some()
    }

    /// The time from `start` to this event, which may be negative, if both have happened.
    pub fn milliseconds_since(&self, start: &Self) -> Option<f32> {
        let (start, end) = (*start.time.as_ref()?.get()?, *self.time.as_ref()?.get()?);
        // One of the two differences saturates at zero.
        Some(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1000.0)
    }

    /// Makes a recording, and the function that notes when it happens.
    pub(super) fn recorded(fence: Fence) -> (Self, impl FnOnce() + Send) {
        let time = Arc::new(OnceLock::new());
        (Self { fence, time: Some(Arc::clone(&time)) }, move || _ = time.set(Instant::now()))
    }
}
