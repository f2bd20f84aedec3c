//! The workload on MemFabric.

use super::cann::ON_CANN;
use super::{Needs, workload};
use crate::units::Bytes;

/// MemFabric's core and its interface, in the order of loading.
pub const MEMFABRIC_LIBRARIES: [&str; 2] = ["libmf_hybm_core.so", "libmf_smem.so"];
/// The port of the store through which the ranks of MemFabric and SHMEM find each other.
pub const STORE_PORT: u16 = 8899;
/// Replaces the store's address, `tcp://127.0.0.1:8899`, so that a fault can.
pub const STORE_URL_VARIABLE: &str = "RANKLE_STORE_URL";

workload! {
    /// In each round the ranks create a MemFabric heap, put to and get from the next rank, and destroy it.
    pub struct MemfabricPut {
        /// Each rank's share of the heap.
        size: Bytes = Bytes(64 << 20),
        /// How many heaps there are in turn.
        rounds: u32 = 1,
        /// Whether each heap has the id of the one before.
        same_id: bool = false,
        /// Whether the library is started and shut down in each round.
        restart: bool = false,
        /// The time-out of a barrier, in seconds.
        barrier_timeout: u32 = 20,
    }
    needs: |_| Needs { libraries: &MEMFABRIC_LIBRARIES, one_node: true, ..ON_CANN }
}
