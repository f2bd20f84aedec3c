//! Memory pools. Each agent has one.

use std::ffi::c_void;

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, export};

use crate::agent::Agent;
use crate::runtime::{Runtime, answer};
use crate::status::{Code, Status, refuse};

export! {
    iterate as hsa_amd_agent_iterate_memory_pools,
    info as hsa_amd_memory_pool_get_info,
    info_for_agent as hsa_amd_agent_memory_pool_get_info,
}

/// Set in a pool's handle, so that its agent's handle is not accepted in its place.
const POOL_BIT: u64 = 1 << 32;

/// `hsa_amd_memory_pool_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pool(u64);

impl Pool {
    fn owner(self) -> Agent {
        Agent(self.0 ^ POOL_BIT)
    }
}

/// `hsa_amd_memory_pool_link_info_t`. Timing is not modelled.
#[derive(Default)]
#[repr(C)]
struct Link {
    latencies: [u32; 2],
    bandwidths: [u32; 2],
    atomics_and_coherence: [bool; 3],
    kind: u32,
    numa_distance: u32,
}

impl Runtime {
    /// The pool's device, or `None` for the host's memory.
    pub fn pool_device(&self, pool: Pool) -> Status<Option<Identity>> {
        self.device(pool.owner()).map_err(|_| Code::INVALID_MEMORY_POOL)
    }
}

/// `hsa_amd_memory_pool_global_flag_t`.
pub fn global_flags(on_device: bool) -> u32 {
    const KERNEL_ARGUMENTS: u32 = 1;
    const FINE_GRAINED: u32 = 2;
    const COARSE_GRAINED: u32 = 4;
    if on_device { COARSE_GRAINED } else { FINE_GRAINED | KERNEL_ARGUMENTS }
}

extern "C" fn iterate(
    agent: Agent,
    visit: Option<extern "C" fn(Pool, usize) -> Status>,
    data: usize,
) -> Status {
    Runtime::lock()?.device(agent)?;
    visit.ok_or(Code::INVALID_ARGUMENT)?(Pool(agent.0 ^ POOL_BIT), data)
}

extern "C" fn info(pool: Pool, attribute: u32, value: Out<c_void>) -> Status {
    const SEGMENT: u32 = 0;
    const GLOBAL_FLAGS: u32 = 1;
    const SIZE: u32 = 2;
    const ALLOC_ALLOWED: u32 = 5;
    const ALLOC_GRANULE: u32 = 6;
    const ALLOC_ALIGNMENT: u32 = 7;
    const ACCESSIBLE_BY_ALL: u32 = 15;
    const ALLOC_MAX_SIZE: u32 = 16;
    const LOCATION: u32 = 17;
    const GLOBAL_SEGMENT: u32 = 0;

    let runtime = Runtime::lock()?;
    let on_device = runtime.pool_device(pool)?.is_some();
    // SAFETY: the types are those of the header.
    unsafe {
        match attribute {
            SEGMENT => answer(value, GLOBAL_SEGMENT),
            GLOBAL_FLAGS => answer(value, global_flags(on_device)),
            SIZE | ALLOC_MAX_SIZE if on_device => answer(value, runtime.ledger().config().capacity),
            ALLOC_ALLOWED => answer(value, true),
            ALLOC_GRANULE | ALLOC_ALIGNMENT => answer(value, 4096_usize),
            ACCESSIBLE_BY_ALL => answer(value, !on_device),
            LOCATION => answer(value, u32::from(on_device)),
            _ => refuse(&format!("hsa_amd_memory_pool_get_info({attribute})")),
        }
    }
}

extern "C" fn info_for_agent(agent: Agent, pool: Pool, attribute: u32, value: Out<c_void>) -> Status {
    const ACCESS: u32 = 0;
    const LINK_HOPS: u32 = 1;
    const LINK_INFO: u32 = 2;
    const ALLOWED_BY_DEFAULT: u32 = 1;
    const ALLOWED_ON_REQUEST: u32 = 2;
    const PCIE: u32 = 2;
    const XGMI: u32 = 4;

    let runtime = Runtime::lock()?;
    let (from, to) = (runtime.device(agent)?, runtime.pool_device(pool)?);
    let is_linked = from.is_some() && to.is_some() && runtime.ledger().config().links > 0;
    // SAFETY: the types are those of the header, and there is at most one hop.
    unsafe {
        match attribute {
            ACCESS => answer(value, if from == to { ALLOWED_BY_DEFAULT } else { ALLOWED_ON_REQUEST }),
            LINK_HOPS => answer(value, u32::from(from != to)),
            LINK_INFO => answer(value, Link { kind: if is_linked { XGMI } else { PCIE }, ..Link::default() }),
            _ => Err(Code::INVALID_ARGUMENT),
        }
    }
}
