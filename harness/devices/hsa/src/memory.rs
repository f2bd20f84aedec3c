//! Allocating, freeing and locking.

use std::ops::Range;

use rankle_device_model::Kind;
use rankle_device_model::ffi::{In, Out, export};

use crate::agent::Agent;
use crate::pool::Pool;
use crate::runtime::{CONTEXT, Runtime};
use crate::status::{Code, Status, require};

export! {
    allocate as hsa_amd_memory_pool_allocate,
    free as hsa_amd_memory_pool_free hsa_memory_free,
    allow_access as hsa_amd_agents_allow_access,
    lock as hsa_amd_memory_lock,
    lock_to_pool as hsa_amd_memory_lock_to_pool,
    unlock as hsa_amd_memory_unlock,
}

impl Runtime {
    /// Releases the region that begins at `start`, which must be of one of the `kinds`.
    pub fn release(&mut self, start: usize, kinds: &[Kind]) -> Status {
        require(self.memory.find(start).is_some_and(|region| kinds.contains(&region.kind)))?;
        Ok(self.memory.release(start)?)
    }

    /// The locked range that holds `bytes` at `address`.
    pub fn locked_around(&self, address: usize, bytes: usize) -> Option<Range<usize>> {
        self.locked.iter().rfind(|range| range.contains(&address) && bytes <= range.end - address).cloned()
    }

    /// Checks a caller's array of agents. Every agent can reach all memory, so nothing else is done with it.
    pub fn check_agents(&self, agents: In<Agent>, count: u32) -> Status {
        // SAFETY: the count is the caller's.
        (0..count as usize).try_for_each(|index| self.device(unsafe { agents.at(index) }.get()?).map(drop))
    }
}

extern "C" fn allocate(pool: Pool, bytes: usize, _flags: u32, address: Out<usize>) -> Status {
    let mut runtime = Runtime::lock()?;
    address.required()?;
    require(bytes > 0)?;
    let start = match runtime.pool_device(pool)? {
        Some(_) if bytes as u64 > runtime.ledger().config().capacity => return Err(Code::INVALID_ALLOCATION),
        Some(device) => runtime.memory.allocate(device.number, bytes, CONTEXT)?,
        None => runtime.memory.allocate_pinned(bytes, CONTEXT)?,
    };
    Ok(address.set(start)?)
}

extern "C" fn free(address: usize) -> Status {
    let mut runtime = Runtime::lock()?;
    if address == 0 { Ok(()) } else { runtime.release(address, &[Kind::Device, Kind::Pinned]) }
}

extern "C" fn allow_access(count: u32, agents: In<Agent>, _flags: usize, address: usize) -> Status {
    let runtime = Runtime::lock()?;
    require(count > 0 && address != 0)?;
    runtime.check_agents(agents, count)
}

extern "C" fn lock(
    start: usize,
    bytes: usize,
    agents: In<Agent>,
    count: u32,
    for_agents: Out<usize>,
) -> Status {
    let mut runtime = Runtime::lock()?;
    let end = start.checked_add(bytes).filter(|_| start != 0 && bytes != 0).ok_or(Code::INVALID_ARGUMENT)?;
    runtime.check_agents(agents, count)?;
    for_agents.set(start)?;
    runtime.locked.push(start..end);
    Ok(())
}

extern "C" fn lock_to_pool(
    start: usize,
    bytes: usize,
    agents: In<Agent>,
    count: u32,
    pool: Pool,
    _flags: u32,
    for_agents: Out<usize>,
) -> Status {
    if Runtime::lock()?.pool_device(pool)?.is_some() {
        return Err(Code::INVALID_MEMORY_POOL);
    }
    lock(start, bytes, agents, count, for_agents)
}

/// The header names no error for memory that is not locked.
extern "C" fn unlock(start: usize) -> Status {
    let mut runtime = Runtime::lock()?;
    if let Some(index) = runtime.locked.iter().rposition(|range| range.start == start) {
        runtime.locked.remove(index);
    }
    Ok(())
}
