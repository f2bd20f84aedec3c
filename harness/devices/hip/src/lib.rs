//! What the virtual `libamdhip64.so.5` and `libamdhip64.so.6` have in common.
//!
//! Like the real HIP, it gets devices and memory from `libhsa-runtime64.so.1` and keeps its own list
//! of allocations. No kernel runs, so all work is done by the time its call returns. Every other call
//! of ROCm 6.1 is refused and named in the ledger.

mod copy;
mod device;
mod event;
mod hsa;
mod ipc;
mod kernel;
mod memory;
mod peer;
pub mod pointer;
pub mod properties;
mod runtime;
pub mod status;
mod stream;
mod unsupported;

/// What sets one major release apart from the others.
pub trait Release {
    /// What `hipRuntimeGetVersion` gives.
    const VERSION: i32;
    /// Its numbers in `hipMemoryType`.
    const MEMORY_TYPES: pointer::MemoryTypes;
}

/// `hipRuntimeGetVersion` and `hipDriverGetVersion`.
pub extern "C" fn version<R: Release>(version: rankle_device_model::ffi::Out<i32>) -> status::Status {
    status::recorded(|| Ok(version.set(R::VERSION)?))
}
