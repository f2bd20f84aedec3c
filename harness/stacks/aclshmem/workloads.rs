//! Workloads on Ascend SHMEM.

use super::cann::ON_CANN;
use super::{Needs, workload};
use crate::units::Bytes;

/// The library that they load.
pub const ACLSHMEM_LIBRARY: &str = "libshmem.so";

crate::named_enum! {
    /// How the PEs of Ascend SHMEM find each other without an MPI.
    pub enum Bootstrap as "bootstrap" {
        /// All are given the store's address.
        Address = "address",
        /// PE 0 makes an id from the `SHMEM_UID_*` variables.
        UniqueId = "unique_id",
    }
}

crate::named_enum! {
    /// A call that allocates from Ascend SHMEM's heap.
    pub enum Allocator as "allocator" {
        /// The only one that a debug build checks.
        Malloc = "aclshmem_malloc",
        /// It clears the block.
        Calloc = "aclshmem_calloc",
        /// It aligns the block.
        Align = "aclshmem_align",
        /// It takes the kind of memory.
        Extended = "aclshmemx_malloc",
    }
}

crate::named_enum! {
    /// A transfer engine that stages through the Unified Buffer.
    pub enum Engine as "engine" {
        /// Between servers.
        Rdma = "rdma",
        /// Within a server.
        Sdma = "sdma",
    }
}

crate::named_enum! {
    /// What a PE does when a call fails.
    pub enum AfterFailure as "reaction" {
        /// It exits.
        Stop = "stop",
        /// It makes those of its other calls that need nothing from the failed one.
        CarryOn = "carry_on",
        /// It starts the library a second time.
        Retry = "retry",
    }
}

workload! {
    /// Each PE of Ascend SHMEM allocates two symmetric blocks, and puts data into the second block of the next PE.
    pub struct AclshmemPut {
        /// How the PEs find each other.
        bootstrap: Bootstrap = Bootstrap::UniqueId,
        /// Each PE's heap, without the 6 MiB that the library adds.
        local_mem_size: Bytes = Bytes(1 << 30),
        /// The call that allocates the first block.
        allocator: Allocator = Allocator::Malloc,
        /// The size of the first block, which only takes up room.
        first_block: Bytes = Bytes(2 << 20),
        /// The size of the block that is written. With 0 there is none.
        block: Bytes = Bytes(1 << 20),
        /// The library's three time-outs, in seconds. With a unique id it ignores them.
        timeout: u32 = 120,
        /// How often the library is started and shut down beforehand, each time ending a round.
        restarts: u32 = 0,
        /// Whether it asks for TLS on the store's links.
        tls: bool = false,
        /// The engine whose Unified Buffer is set, to its default place and least size.
        unified_buffer: Option<Engine> = None,
        /// What a PE does when a call fails.
        after_failure: AfterFailure = AfterFailure::Stop,
    }
    needs: |_| Needs { libraries: &[ACLSHMEM_LIBRARY], one_node: true, ..ON_CANN }
}

workload! {
    /// [`AclshmemPut`] under an MPI's launcher, with the MPI as its bootstrap.
    pub struct AclshmemPutOverMpi {
        /// The rest. Its `bootstrap` is not used.
        put: AclshmemPut = AclshmemPut::default(),
    }
    needs: |_| Needs {
        mpi_launcher: true,
        libraries: &[ACLSHMEM_LIBRARY, "aclshmem_bootstrap_mpi.so"],
        ..ON_CANN
    }
}
