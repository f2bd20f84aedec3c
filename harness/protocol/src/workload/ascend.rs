//! Workloads on Huawei's stack. Rank N uses the Nth visible NPU.

use super::{Needs, RankProgram, parameters};
use crate::units::Bytes;

/// CANN's runtime.
pub const ACL_LIBRARY: &str = "libascendcl.so";
/// MemFabric's core and its interface, in the order of loading.
pub const MEMFABRIC_LIBRARIES: [&str; 2] = ["libmf_hybm_core.so", "libmf_smem.so"];
/// Ascend SHMEM.
pub const ACLSHMEM_LIBRARY: &str = "libshmem.so";
/// HCCL.
pub const HCCL_LIBRARY: &str = "libhccl.so";

/// The port of the store through which the ranks of MemFabric and SHMEM find each other.
pub const STORE_PORT: u16 = 8899;
/// Replaces the store's address, `tcp://127.0.0.1:8899`, so that a fault can.
pub const STORE_URL_VARIABLE: &str = "RANKLE_STORE_URL";
/// Lists the NPU of each rank, such as `0,8`, so that a fault can place them.
pub const NPUS_VARIABLE: &str = "RANKLE_NPUS";
/// If it is set, a rank of [`HcclAllreduce`] passes its ints as floats.
pub const HCCL_FLOATS_VARIABLE: &str = "RANKLE_HCCL_FLOATS";

const LOADED: Needs =
    Needs { program: RankProgram::Loader, mpi_launcher: false, libraries: &[], min_ranks: 2 };
pub(super) const MEMFABRIC: Needs = Needs { libraries: &MEMFABRIC_LIBRARIES, ..LOADED };
pub(super) const ACLSHMEM: Needs = Needs { libraries: &[ACLSHMEM_LIBRARY], ..LOADED };
pub(super) const ACLSHMEM_OVER_MPI: Needs =
    Needs { mpi_launcher: true, libraries: &[ACLSHMEM_LIBRARY, "aclshmem_bootstrap_mpi.so"], ..LOADED };
pub(super) const HCCL: Needs = Needs { libraries: &[HCCL_LIBRARY], ..LOADED };
pub(super) const PROFILER: Needs = Needs { libraries: &[crate::profiler::LIBRARY], min_ranks: 1, ..LOADED };

parameters! {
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
}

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

parameters! {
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
}

parameters! {
    /// [`AclshmemPut`] under an MPI's launcher, with the MPI as its bootstrap.
    pub struct AclshmemPutOverMpi {
        /// The rest. Its `bootstrap` is not used.
        put: AclshmemPut = AclshmemPut::default(),
    }
}

parameters! {
    /// In each round the ranks create HCCL communicators, sum ints over each, and destroy them.
    pub struct HcclAllreduce {
        /// The ints in each sum.
        count: u32 = 1024,
        /// The sums over each communicator.
        sums: u32 = 1,
        /// The communicators that exist at once.
        communicators: u32 = 1,
        /// How often all this is done.
        rounds: u32 = 1,
        /// Whether the upper half of the ranks is a second job, which starts on the NPUs of the first.
        second_job: bool = false,
        /// Whether HCCL's memory in the logs must agree with the formula of CANN's manual.
        check_memory: bool = false,
    }
}

crate::named_enum! {
    /// What is done to the service profiler.
    pub enum ProfilerScenario as "scenario" {
        /// It starts with no file, and must create one that is off.
        Create = "create",
        /// It starts with a file that is on.
        Start = "start",
        /// It is switched on, off and on again through one file for all ranks, and must leave data for each.
        Toggle = "toggle",
        /// It is switched on, and off again within the same second.
        QuickToggle = "quick_toggle",
        /// It is given two seconds, and must then stop by itself.
        TimeLimit = "time_limit",
        /// It is given two domains, and must accept exactly those.
        Domains = "domains",
    }
}

parameters! {
    /// Drives the service profiler through its file, and holds its answers against what the file says.
    pub struct ProfilerControl {
        /// What is done.
        scenario: ProfilerScenario = ProfilerScenario::Toggle,
    }
}

impl ProfilerControl {
    /// Holds one JSON member, such as `"timelimit":-5`, that goes into each file that is on.
    pub const SETTING_VARIABLE: &str = "RANKLE_PROFILER_SETTING";
    /// Replaces the file's name, `config.json`, within the job's folder.
    pub const FILE_VARIABLE: &str = "RANKLE_PROFILER_FILE";
}
