//! A piece of device memory.

use crate::config::{charge, is_large};

/// A piece of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// The buffer's id, which is never 0 and is unique within the job.
    pub id: u64,
    /// The device that it is on, unless it [is on the host](Buffer::is_on_host).
    pub device: u32,
    /// The size that was asked for.
    pub bytes: u64,
}

impl Buffer {
    /// What a buffer in the host's memory has as its device.
    pub(crate) const HOST: u32 = u32::MAX;

    /// Whether it is host memory, which is shared like device memory but counts for no device.
    pub fn is_on_host(&self) -> bool {
        self.device == Self::HOST
    }

    /// The device memory that the buffer takes: its size, rounded up.
    pub fn footprint(&self) -> u64 {
        charge(self.bytes)
    }

    /// Whether it has whole large pages to itself.
    pub fn is_large(&self) -> bool {
        is_large(self.bytes)
    }
}
