//! What the virtual `libamdhip64.so.5` and `libamdhip64.so.6` have in common.
//!
//! Like the real HIP, it gets devices and memory from `libhsa-runtime64.so.1` and keeps its own list
//! of allocations. No kernel runs. Every other call
//! of ROCm 6.1 is refused and named in the ledger.

mod copy;
mod device;
mod event;
mod hsa;
mod ipc;
mod kernel;
mod memory;
mod objects;
mod peer;
pub mod pointer;
pub mod properties;
mod release;
mod runtime;
pub mod status;
mod stream;
mod unsupported;
mod visible;

pub use release::{MemoryTypes, Release, version};
