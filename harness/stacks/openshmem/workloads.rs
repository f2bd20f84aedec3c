//! Workloads on OpenSHMEM.

use super::{LOADER, Needs, workload};
use crate::units::Bytes;

/// The library that they load.
pub const OPENSHMEM_LIBRARY: &str = "liboshmem.so";

workload! {
    /// Each PE allocates two symmetric blocks, and puts data into the second block of the next PE.
    pub struct SymmetricPut {
        /// The size of the first block, which only takes up room.
        first_block: Bytes = Bytes(2 << 20),
        /// The size of the block that is written.
        block: Bytes = Bytes(4096),
        /// How often the blocks are allocated, used and freed.
        rounds: u32 = 1,
    }
    needs: |_| Needs { mpi_launcher: true, libraries: &[OPENSHMEM_LIBRARY], ..LOADER }
}
