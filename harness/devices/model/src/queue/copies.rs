//! When a copy or a fill is done, by the rules that CUDA and HIP share ("API synchronization behavior").

use super::{Failure, Queue, Stream, Work};
use crate::Error;

/// What kind of memory a copy reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// Host memory that the driver does not know. The program may reuse it as soon as the call returns.
    Pageable,
    /// Pinned or registered host memory.
    Pinned,
    /// Managed memory.
    Managed,
    /// Device memory.
    Device,
}

/// When a copy or a fill is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// When its call returns.
    Synchronous,
    /// When its call returns if the stream is idle, and otherwise in its turn. The call never waits for other work.
    ///
    /// Such a call need never be synchronous. But hardware nearly always wins that race, and many programs rely on it.
    Prompt,
    /// In its turn on the stream.
    Asynchronous,
}

impl Completion {
    /// For a copy by a call that has `Async` in its name, or has not.
    pub fn of(to: Residence, from: Residence, is_async_call: bool) -> Self {
        use Residence::{Device, Pageable, Pinned};
        match (to, from) {
            (Pageable, _) | (Pinned, Pinned | Pageable) => Self::Synchronous,
            _ if is_async_call => Self::Asynchronous,
            (Device, Device) => Self::Prompt,
            _ => Self::Synchronous,
        }
    }

    /// For a fill with `value`.
    pub fn of_fill(to: Residence, value: u32, is_async_call: bool) -> Self {
        // NCCL 2.14 clears a table on one stream, and much later writes it on another with no order between them.
        let is_clearing = to == Residence::Device && value == 0;
        if is_clearing { Self::Prompt } else { Self::of(to, Residence::Device, is_async_call) }
    }
}

impl Queue {
    /// Does a copy or a fill in the order of `stream`. The caller must not hold its driver's lock.
    pub fn transfer<E: From<Error> + From<Failure>>(
        &self,
        stream: Stream,
        completion: Completion,
        transfer: impl FnOnce() -> Result<(), Error> + Send + 'static,
    ) -> Result<(), E> {
        if completion == Completion::Synchronous || completion == Completion::Prompt && self.is_idle(stream) {
            self.wait(&self.stream_fence(stream))?;
            return Ok(transfer()?);
        }
        self.submit(stream, Work::step(transfer));
        Ok(())
    }
}
