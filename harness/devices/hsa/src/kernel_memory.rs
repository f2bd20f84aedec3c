//! The memory that kernels can reach, for the virtual HIP that launches them.

use std::sync::Arc;

use rankle_device_model::ffi::export;
use rankle_kernels::{Device, Direction, Result, Window};

use crate::runtime::Runtime;

// No call of AMD's. Both libraries are built together, so they can pass Rust's types.
export!(kernel_memory as hsa_rankle_kernel_memory);

struct KernelMemory;

impl Device for KernelMemory {
    fn open_window(&self, address: usize, bytes: usize, direction: Direction) -> Result<Window> {
        let runtime = Runtime::lock().map_err(|_| direction.fault(bytes, "after HSA was shut down"))?;
        let locked = runtime.locked_around(address, 1);
        match locked.filter(|range| address.saturating_add(bytes) <= direction.limit(range.end)) {
            // SAFETY: the program vouches for memory that it has locked, and HIP waits for kernels before it unlocks.
            Some(range) => Ok(unsafe { Window::in_place(range) }),
            None => Window::open(&runtime.memory, address, bytes, direction),
        }
    }
}

#[allow(improper_ctypes_definitions, reason = "the caller is Rust, from the same build")]
extern "C" fn kernel_memory() -> Arc<dyn Device> {
    Arc::new(KernelMemory)
}
