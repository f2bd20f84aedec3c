//! The objects that the driver keeps, and the handles by which programs know them.

use std::collections::BTreeSet;
use std::time::Instant;

use rankle_device_model::Identity;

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
}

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
}

/// `CUstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct StreamHandle(pub usize);

impl StreamHandle {
    pub const DEFAULT: Self = Self(0);
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub context: ContextHandle,
    pub flags: u32,
}

/// `CUevent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct EventHandle(pub usize);

pub struct Event {
    pub context: ContextHandle,
    pub flags: u32,
    pub recorded: Option<Instant>,
}
