//! A kernel on a stream, of which rankle's harness and preload are told.

use std::sync::Once;

use super::{Fence, Queue, Stream, Work};
use crate::ffi::complain;
use crate::{KernelFault, Notice, Progress, Task};

/// How many jobs a stream takes before a launch blocks, as it does on a GPU. With no limit, a program that launches
/// faster than the interpreter runs would seem to leak.
const STREAM_DEPTH: usize = 1024;

/// Fields are dropped in order, so the task has released its memory when its end is announced.
struct Kernel {
    task: Box<dyn Task>,
    _end: AnnounceEnd,
}

struct AnnounceEnd;

impl Queue {
    /// The work that runs an interpreted kernel.
    pub fn kernel(&self, task: Box<dyn Task>) -> Work {
        Work::Task(self.announce(task))
    }

    /// Like [`Queue::kernel`], for a kernel that gets its turns from another task.
    pub fn announce(&self, task: Box<dyn Task>) -> Box<dyn Task> {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| self.ledger.note_kernel_launch().unwrap_or_else(|error| complain(&error)));
        Notice::KernelLaunched.send();
        Box::new(Kernel { task, _end: AnnounceEnd })
    }

    /// What a launch must wait for, if `stream` is full.
    pub fn overflow(&self, stream: Stream) -> Option<Fence> {
        let mark = self.lock().mark_before_last(stream, STREAM_DEPTH)?;
        Some(Fence { context: stream.context, marks: vec![mark] })
    }
}

impl Task for Kernel {
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>> {
        self.task.advance()
    }
}

impl Drop for AnnounceEnd {
    fn drop(&mut self) {
        Notice::KernelEnded.send();
    }
}
