//! Copies and fills on a stream, by the rules that CUDA and HIP share.

use super::{Failure, Queue, Stream, Work};
use crate::{Error, Span};

/// Larger copies from pageable memory wait for their stream first, so that staged bytes do not pile up.
const MOST_STAGED_AT_ONCE: usize = 64 << 10;

/// What kind of memory a copy reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// Host memory that the driver does not know. The program may reuse it as soon as the call returns.
    Pageable,
    /// Pinned or registered host memory.
    Pinned,
    /// Device or managed memory.
    Device,
}

/// When a copy or a fill is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// When its call returns.
    Synchronous,
    /// When its call returns if the stream is idle, and otherwise in its turn. The call never waits for other work.
    Prompt,
    /// In its turn on the stream.
    Asynchronous,
}

/// A copy or a fill that has been checked.
#[derive(Debug)]
pub enum Transfer {
    /// Copies bytes.
    Copy {
        /// The destination.
        to: (Span, Residence),
        /// The source, of the same size.
        from: (Span, Residence),
    },
    /// Repeats a pattern.
    Fill {
        /// The destination.
        to: (Span, Residence),
        /// The pattern, whose size divides the destination's.
        pattern: Vec<u8>,
    },
}

impl Transfer {
    /// When it is done by CUDA's "API synchronization behavior", if its call has `Async` in its name or not.
    pub fn completion(&self, is_async_call: bool) -> Completion {
        use Residence::{Device, Pageable, Pinned};
        match self {
            Self::Copy { to: (_, Pageable), .. }
            | Self::Copy { to: (_, Pinned), from: (_, Pinned | Pageable) } => Completion::Synchronous,
            // NCCL 2.14 clears a table on one stream and writes it on another much later, with nothing between.
            Self::Fill { to: (_, Device), .. } => Completion::Prompt,
            _ if is_async_call => Completion::Asynchronous,
            Self::Copy { to: (_, Device), from: (_, Device) } => Completion::Prompt,
            _ => Completion::Synchronous,
        }
    }

    /// # Safety
    /// Its spans in host memory must be valid.
    unsafe fn run(&self) -> Result<(), Error> {
        // SAFETY: the caller vouches for the spans.
        unsafe {
            match self {
                Self::Copy { to, from } => to.0.copy_from(&from.0),
                Self::Fill { to, pattern } => to.0.fill(pattern),
            }
        }
    }
}

impl Queue {
    /// Does a transfer in the order of `stream`. The caller must not hold its driver's lock.
    ///
    /// # Safety
    /// Pageable memory must be valid during the call, and registered memory until the transfer is done.
    pub unsafe fn transfer<E: From<Error> + From<Failure>>(
        &self,
        stream: Stream,
        mut transfer: Transfer,
        completion: Completion,
    ) -> Result<(), E> {
        if completion == Completion::Synchronous || completion == Completion::Prompt && self.is_idle(stream) {
            self.wait(&self.stream_fence(stream))?;
            // SAFETY: the caller vouches for its memory.
            return Ok(unsafe { transfer.run() }?);
        }
        if let Transfer::Copy { from: (source, Residence::Pageable), .. } = &mut transfer {
            if source.bytes() > MOST_STAGED_AT_ONCE {
                self.wait(&self.stream_fence(stream))?;
            }
            // SAFETY: likewise.
            *source = unsafe { source.staged() }?;
        }
        // SAFETY: likewise, and no pageable memory is left in it.
        self.submit(stream, Work::step(move || unsafe { transfer.run() }));
        Ok(())
    }
}
