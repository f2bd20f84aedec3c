//! Sharing device memory between processes.

use rankle_device_model::ffi::{In, Out, export};
use rankle_device_model::{Handle, Kind};

use crate::agent::Agent;
use crate::runtime::{CONTEXT, Runtime};
use crate::status::{Status, require};

export! {
    create as hsa_amd_ipc_memory_create,
    attach as hsa_amd_ipc_memory_attach,
    detach as hsa_amd_ipc_memory_detach,
}

/// `hsa_amd_ipc_memory_t`. Caches compare all of its bytes.
#[derive(Clone, Copy)]
#[repr(C)]
struct MemoryHandle {
    handle: [u8; Handle::BYTES],
    zeros: [u8; 32 - Handle::BYTES],
}

/// Only a whole allocation can be shared.
extern "C" fn create(start: usize, bytes: usize, result: Out<MemoryHandle>) -> Status {
    let runtime = Runtime::lock()?;
    let region = runtime.memory.find(start);
    require(region.is_some_and(|region| region.start == start && region.bytes == bytes))?;
    let result = result.required()?;
    Ok(result.set(MemoryHandle { handle: runtime.memory.export(start)?.to_bytes(), zeros: [0; _] })?)
}

extern "C" fn attach(
    handle: In<MemoryHandle>,
    _bytes: usize,
    count: u32,
    agents: In<Agent>,
    address: Out<usize>,
) -> Status {
    let mut runtime = Runtime::lock()?;
    runtime.check_agents(agents, count)?;
    let (handle, address) = (Handle::from_bytes(handle.get()?.handle), address.required()?);
    Ok(address.set(runtime.memory.attach(&handle, CONTEXT)?)?)
}

extern "C" fn detach(address: usize) -> Status {
    Runtime::lock()?.release(address, &[Kind::Imported])
}
