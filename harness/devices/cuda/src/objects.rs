//! The objects that the driver keeps, and the handles by which programs know them.

use std::collections::BTreeSet;

use rankle_device_model::{self as model, Identity, SharedEvent, StreamKind};

/// `CUdevice`: a device's place among the visible ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ordinal(pub i32);

pub struct Device {
    pub identity: Identity,
    /// The handle of the primary context, which stays the same each time it is made anew.
    pub primary: ContextHandle,
    pub retains: u64,
    pub flags: u32,
    pub default_pool: PoolHandle,
    /// The pool that `cuMemAllocAsync` uses.
    pub current_pool: PoolHandle,
}

/// `CUmemoryPool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PoolHandle(pub usize);

/// `CUcontext`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ContextHandle(pub usize);

impl ContextHandle {
    pub const NONE: Self = Self(0);

    /// The label under which the memory model knows the context.
    pub fn label(self) -> u64 {
        self.0 as u64
    }
}

pub struct Context {
    pub device: Ordinal,
    /// The context's id. Unlike the handle, it changes when a primary context is recreated.
    pub id: u64,
    pub flags: u32,
    pub peers: BTreeSet<ContextHandle>,
    /// Whether the program has set `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS` on one of its buffers.
    pub has_synchronous_buffer: bool,
}

impl Context {
    /// Whether all copies and fills without `Async` in their names are to be synchronous.
    pub fn has_sync_memops(&self) -> bool {
        const SYNC_MEMOPS: u32 = 0x80;
        self.flags & SYNC_MEMOPS != 0 || self.has_synchronous_buffer
    }
}

/// `CUstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct StreamHandle(pub usize);

/// The handle of the legacy default stream.
pub const LEGACY: usize = 1;
/// The handle of the calling thread's default stream.
pub const PER_THREAD: usize = 2;

impl StreamHandle {
    /// Replaces the null handle, which means [`PER_THREAD`] to calls that end in `_ptsz` and [`LEGACY`] to others.
    pub fn or(self, default: usize) -> Self {
        if self.0 == 0 { Self(default) } else { self }
    }
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub context: ContextHandle,
    pub queued: model::Stream,
}

impl Stream {
    pub fn new(context: ContextHandle, id: u64, kind: StreamKind) -> Self {
        Self { context, queued: model::Stream { context: context.label(), id, kind } }
    }
}

/// `CUevent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct EventHandle(pub usize);

#[derive(Clone)]
pub struct Event {
    pub context: ContextHandle,
    pub is_timed: bool,
    /// Its name to other processes, if it was made for them.
    pub shared: Option<SharedEvent>,
    /// Its latest recording in this process.
    pub latest: model::Event,
}
