//! What a pointer is.

use rankle_device_model::Kind;
use rankle_device_model::ffi::{Out, export};

use crate::agent::Agent;
use crate::pool::global_flags;
use crate::runtime::Runtime;
use crate::status::{Code, Status, require};

export!(info as hsa_amd_pointer_info);

const ALLOCATED: u32 = 1;
const LOCKED: u32 = 2;
const ATTACHED: u32 = 4;

/// `hsa_amd_pointer_info_t`. The default is what plain host memory gets.
#[derive(Default)]
#[repr(C)]
struct Info {
    size: u32,
    kind: u32,
    start_for_agents: usize,
    start_for_host: usize,
    bytes: usize,
    user_data: usize,
    owner: Agent,
    global_flags: u32,
    padding: u32,
}

impl Info {
    fn new(kind: u32, start: usize, bytes: usize, owner: Agent) -> Self {
        let global_flags = global_flags(owner != Agent::CPU);
        Self {
            kind,
            start_for_agents: start,
            start_for_host: start,
            bytes,
            owner,
            global_flags,
            ..Self::default()
        }
    }
}

impl Runtime {
    fn describe(&self, address: usize) -> Info {
        if let Some(region) = self.memory.find(address) {
            let kind = if region.kind == Kind::Imported { ATTACHED } else { ALLOCATED };
            let owner = region.buffer.map_or(Agent::CPU, |buffer| Agent::gpu(buffer.device));
            return Info::new(kind, region.start, region.bytes, owner);
        }
        let locked = self.locked_around(address, 1);
        locked.map_or_else(Info::default, |range| Info::new(LOCKED, range.start, range.len(), Agent::CPU))
    }
}

extern "C" fn info(
    address: usize,
    result: Out<u32>,
    allocate: Option<extern "C" fn(usize) -> Out<Agent>>,
    agent_count: Out<u32>,
    agents: Out<Out<Agent>>,
) -> Status {
    let runtime = Runtime::lock()?;
    // The struct has grown over the releases, so its first field says how much of it the caller has.
    let size = result.input().get()?.min(size_of::<Info>() as u32);
    require(address != 0 && size != 0)?;
    let info = Info { size, ..runtime.describe(address) };
    let with_access = if info.bytes == 0 { Vec::new() } else { runtime.agents() };
    drop(runtime);

    // SAFETY: the struct is integers with nothing between them.
    let words = unsafe { std::mem::transmute::<Info, [u32; 14]>(info) };
    for (index, word) in words.into_iter().take(size as usize / size_of::<u32>()).enumerate() {
        // SAFETY: the size is the caller's.
        unsafe { result.at(index) }.set(word)?;
    }
    if let (Some(allocate), Ok(_), Ok(_)) = (allocate, agent_count.required(), agents.required()) {
        let list = allocate(size_of_val(&with_access[..]));
        for (index, agent) in with_access.iter().enumerate() {
            // SAFETY: the list was allocated for them all.
            unsafe { list.at(index) }.set(*agent).map_err(|_| Code::OUT_OF_RESOURCES)?;
        }
        agent_count.set(with_access.len() as u32)?;
        agents.set(list)?;
    }
    Ok(())
}
