//! What differs between the major releases of HIP.

use rankle_device_model::ffi::Out;

use crate::status::{Status, recorded};

/// The numbers of `hipMemoryType`.
pub struct MemoryTypes {
    /// For plain host memory. Without one, asking about such memory is an error.
    pub unregistered: Option<u32>,
    /// For pinned and registered memory.
    pub host: u32,
    /// For device memory.
    pub device: u32,
    /// For managed memory.
    pub managed: u32,
}

/// What sets one major release apart from the others.
pub trait Release {
    /// What `hipRuntimeGetVersion` gives.
    const VERSION: i32;
    /// Its numbers in `hipMemoryType`.
    const MEMORY_TYPES: MemoryTypes;
}

/// `hipRuntimeGetVersion` and `hipDriverGetVersion`.
pub extern "C" fn version<R: Release>(version: Out<i32>) -> Status {
    recorded(|| Ok(version.set(R::VERSION)?))
}
