//! The objects that the runtime keeps.

pub type Ordinal = i32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// Device memory of another process.
    Imported,
    /// Managed memory. It stays on the host, where kernels reach it.
    Managed,
    Pinned,
    Registered,
    /// A module's code and variables.
    Module,
    /// The value of a `__managed__` variable, which is in the program's own memory.
    ManagedVariable,
}

impl Kind {
    /// Whether it lasts as long as a module, and cannot be freed.
    pub fn is_of_module(self) -> bool {
        matches!(self, Self::Module | Self::ManagedVariable)
    }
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
    /// The memory pool that it came from.
    pub pool: Option<usize>,
}

#[derive(Clone)]
pub struct Event {
    pub is_timed: bool,
    pub latest: rankle_device_model::Event,
}
