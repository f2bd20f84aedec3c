//! The calls of the HSA runtime that HIP rests on.
//!
//! They must be imports that the loader binds. UCX learns which memory is a GPU's by redirecting the
//! imports of the allocator, and takes all other memory for the host's.

use std::ffi::c_void;
use std::sync::Arc;

use rankle_kernels::Device;

use crate::status::{Code, Status};

pub type Agent = u64;
pub type Pool = u64;
pub type IpcHandle = [u32; 8];
type Visit = extern "C" fn(u64, &mut Vec<u64>) -> i32;

// The build script reads the names from here.
#[allow(improper_ctypes, reason = "Rust's types only go back to `collect`, or come from the virtual HSA")]
unsafe extern "C" {
    pub safe fn hsa_init() -> Outcome;
    safe fn hsa_iterate_agents(visit: Visit, list: &mut Vec<Agent>) -> Outcome;
    safe fn hsa_amd_agent_iterate_memory_pools(agent: Agent, visit: Visit, list: &mut Vec<Pool>) -> Outcome;
    fn hsa_agent_get_info(agent: Agent, attribute: u32, value: *mut c_void) -> Outcome;
    fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, value: *mut c_void) -> Outcome;
    pub safe fn hsa_amd_memory_pool_allocate(
        pool: Pool,
        bytes: usize,
        flags: u32,
        start: &mut usize,
    ) -> Outcome;
    pub safe fn hsa_amd_memory_pool_free(start: usize) -> Outcome;
    pub fn hsa_amd_memory_lock(
        start: usize,
        bytes: usize,
        agents: *const Agent,
        count: i32,
        alias: &mut usize,
    ) -> Outcome;
    pub safe fn hsa_amd_memory_unlock(start: usize) -> Outcome;
    pub fn hsa_memory_copy(to: usize, from: usize, bytes: usize) -> Outcome;
    pub safe fn hsa_amd_memory_fill(start: usize, value: u32, count: usize) -> Outcome;
    pub safe fn hsa_amd_ipc_memory_create(start: usize, bytes: usize, handle: &mut IpcHandle) -> Outcome;
    pub fn hsa_amd_ipc_memory_attach(
        handle: &IpcHandle,
        bytes: usize,
        count: u32,
        agents: *const Agent,
        start: &mut usize,
    ) -> Outcome;
    pub safe fn hsa_amd_ipc_memory_detach(start: usize) -> Outcome;
    pub safe fn hsa_rankle_kernel_memory() -> Arc<dyn Device>;
}

/// The status of an HSA call.
#[must_use]
#[repr(transparent)]
pub struct Outcome(i32);

impl Outcome {
    /// Converts the status to HIP's.
    pub fn status(self) -> Status {
        const INVALID_ARGUMENT: i32 = 0x1001;
        const INVALID_ALLOCATION: i32 = 0x1003;
        const OUT_OF_RESOURCES: i32 = 0x1008;
        const NOT_INITIALIZED: i32 = 0x100B;
        match self.0 {
            0 => Ok(()),
            INVALID_ARGUMENT => Err(Code::InvalidValue),
            INVALID_ALLOCATION | OUT_OF_RESOURCES => Err(Code::OutOfMemory),
            NOT_INITIALIZED => Err(Code::NotInitialized),
            _ => Err(Code::Unknown),
        }
    }
}

/// An agent, and what HIP needs to know of it.
#[derive(Clone)]
pub struct Node {
    pub agent: Agent,
    pub pool: Pool,
    pub is_gpu: bool,
    pub name: String,
    pub architecture: String,
    pub uuid: String,
    pub pci_bus: u32,
}

extern "C" fn collect(handle: u64, list: &mut Vec<u64>) -> i32 {
    list.push(handle);
    0
}

impl Node {
    pub fn all() -> Status<Vec<Self>> {
        let mut agents = Vec::new();
        hsa_iterate_agents(collect, &mut agents).status()?;
        agents.into_iter().map(Self::of).collect()
    }

    fn of(agent: Agent) -> Status<Self> {
        const NAME: u32 = 0;
        const DEVICE: u32 = 17;
        const BDFID: u32 = 0xA006;
        const PRODUCT_NAME: u32 = 0xA009;
        const UUID: u32 = 0xA011;

        let mut pools = Vec::new();
        hsa_amd_agent_iterate_memory_pools(agent, collect, &mut pools).status()?;
        let number = |attribute| attribute_of(agent, attribute).map(|bytes| u32::from_ne_bytes(first(bytes)));
        let text = |attribute| {
            attribute_of(agent, attribute)
                .map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
        };
        Ok(Self {
            agent,
            pool: *pools.first().ok_or(Code::NoDevice)?,
            is_gpu: number(DEVICE)? == 1,
            name: text(PRODUCT_NAME)?,
            architecture: text(NAME)?,
            uuid: text(UUID)?,
            pci_bus: number(BDFID)? >> 8,
        })
    }

    pub fn free_bytes(&self) -> Status<u64> {
        const MEMORY_AVAIL: u32 = 0xA015;
        attribute_of(self.agent, MEMORY_AVAIL).map(|bytes| u64::from_ne_bytes(first(bytes)))
    }

    pub fn total_bytes(&self) -> Status<u64> {
        const SIZE: u32 = 2;
        let mut bytes = 0_u64;
        // SAFETY: the attribute is a `size_t`.
        unsafe { hsa_amd_memory_pool_get_info(self.pool, SIZE, (&raw mut bytes).cast()) }.status()?;
        Ok(bytes)
    }
}

fn attribute_of(agent: Agent, attribute: u32) -> Status<[u8; 64]> {
    let mut value = [0; 64];
    // SAFETY: none of the attributes above is larger.
    unsafe { hsa_agent_get_info(agent, attribute, value.as_mut_ptr().cast()) }.status().map(|()| value)
}

fn first<const COUNT: usize>(bytes: [u8; 64]) -> [u8; COUNT] {
    std::array::from_fn(|index| bytes[index])
}
