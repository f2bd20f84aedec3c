//! Workloads on OpenSHMEM.

use super::parameters;
use crate::units::Bytes;

/// The library that they load.
pub const OPENSHMEM_LIBRARY: &str = "liboshmem.so";

parameters! {
    /// Each PE allocates two symmetric blocks, and puts data into the second block of the next PE.
    pub struct SymmetricPut {
        /// The size of the first block, which only takes up room.
        first_block: Bytes = Bytes(2 << 20),
        /// The size of the block that is written.
        block: Bytes = Bytes(4096),
        /// How often the blocks are allocated, used and freed.
        rounds: u32 = 1,
    }
}
