//! Work that takes turns on a stream, since it may wait for other work.

use serde::{Deserialize, Serialize};

/// A kernel that has been launched. It may wait for a peer or for the host, so it runs a little at a time.
pub trait Task: Send {
    /// Runs for a few milliseconds at most, and never blocks. After an error or [`Progress::Done`] it is dropped.
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>>;
}

/// What a [`Task`] did with its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It got further, and wants another turn at once.
    Worked,
    /// It only waited at barriers, or for memory to change.
    Waiting,
    /// It has finished.
    Done,
}

/// Why a kernel was stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelFault {
    /// The kernel's symbol.
    pub kernel: String,
    /// The symbol of the function that was running, which is the kernel or one that it called.
    pub function: String,
    /// The kind of fault.
    pub kind: KernelFaultKind,
    /// What happened, as in `wrote 16 B at offset 4096, past the end of a device buffer of 4096 B`.
    pub detail: String,
}

/// The kinds of [`KernelFault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelFaultKind {
    /// It read memory that is in no buffer.
    InvalidRead,
    /// It wrote to memory that is in no buffer.
    InvalidWrite,
    /// An address was not a multiple of the size of its access.
    Misaligned,
    /// It failed an assertion.
    Assertion,
    /// It ran a trap instruction, or one whose operands the hardware refuses.
    Trap,
    /// The interpreter cannot run it, which says nothing about the kernel.
    Unsupported,
}
