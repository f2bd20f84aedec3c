//! The objects that the runtime keeps.

pub type Ordinal = i32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// Device memory of another process.
    Imported,
    /// Managed memory. No kernel ever uses it, so it stays on the host.
    Managed,
    Pinned,
    Registered,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub kind: Kind,
    pub start: usize,
    pub bytes: usize,
    /// The device that was current.
    pub device: Ordinal,
    pub flags: u32,
    /// An id that differs between allocations at the same address. Caches rely on that.
    pub id: u32,
}

#[derive(Clone)]
pub struct Event {
    pub is_timed: bool,
    pub latest: rankle_device_model::Event,
}
