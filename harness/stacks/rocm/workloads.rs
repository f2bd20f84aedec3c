//! Workloads on a GPU alone.

use super::{LOADER, workload};

/// AMD's HIP runtime.
pub const HIP_LIBRARY: &str = "libamdhip64.so";

workload! {
    /// In each round, a rank allocates a GPU buffer, gets an IPC handle for it that nobody opens, and frees it.
    pub struct ExportThenFree {
        /// The size of a buffer.
        size: crate::units::Bytes = crate::units::Bytes(64 << 20),
        /// How many buffers there are.
        rounds: u32 = 8,
        /// Whether it gets the handle.
        export: bool = true,
    }
    needs: |_| LOADER
}
