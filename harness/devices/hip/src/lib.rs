//! What the virtual `libamdhip64.so.5`, `.6` and `.7` have in common.
//!
//! Like the real HIP, it gets devices and memory from `libhsa-runtime64.so.1` and keeps its own list
//! of allocations. Kernels run on the gfx90a interpreter. Every call that is not modelled is refused, and named in
//! the ledger.

mod capture;
mod copy;
mod device;
mod dispatch;
mod event;
mod function;
mod hsa;
mod ipc;
mod launch;
mod memory;
mod module;
mod objects;
mod peer;
pub mod pointer;
mod pool;
pub mod properties;
mod registration;
mod release;
mod runtime;
pub mod status;
mod stream;
mod symbol;
mod unsupported;
mod visible;

pub use release::{MemoryTypes, Release, version};
