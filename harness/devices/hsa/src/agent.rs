//! Agents: one CPU, and the GPUs.

use std::ffi::c_void;

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, export};

use crate::runtime::{Runtime, answer};
use crate::status::{Code, Status, refuse};
use crate::visible::uuid;

export! {
    iterate as hsa_iterate_agents,
    info as hsa_agent_get_info,
}

/// `hsa_agent_t`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(pub u64);

impl Agent {
    pub const CPU: Self = Self(0x1000);

    /// The GPU with this number in the ledger.
    pub fn gpu(number: u32) -> Self {
        Self(Self::CPU.0 + 1 + u64::from(number))
    }
}

impl Runtime {
    /// The agent's device, or `None` for the CPU. A hidden GPU counts, since it can own an imported buffer.
    pub fn device(&self, agent: Agent) -> Status<Option<Identity>> {
        if agent == Agent::CPU {
            return Ok(None);
        }
        let device = self.ledger().devices().find(|device| Agent::gpu(device.number) == agent);
        device.map(Some).ok_or(Code::INVALID_AGENT)
    }

    /// The CPU, and then the visible GPUs.
    pub fn agents(&self) -> Vec<Agent> {
        [Agent::CPU].into_iter().chain(self.gpus.iter().map(|gpu| Agent::gpu(gpu.number))).collect()
    }
}

extern "C" fn iterate(visit: Option<extern "C" fn(Agent, usize) -> Status>, data: usize) -> Status {
    let (agents, visit) = (Runtime::lock()?.agents(), visit.ok_or(Code::INVALID_ARGUMENT)?);
    agents.into_iter().try_for_each(|agent| visit(agent, data))
}

extern "C" fn info(agent: Agent, attribute: u32, value: Out<c_void>) -> Status {
    const NAME: u32 = 0;
    const VENDOR_NAME: u32 = 1;
    const FEATURE: u32 = 2;
    const NODE: u32 = 16;
    const DEVICE: u32 = 17;
    const DRIVER_NODE_ID: u32 = 0xA004;
    const BDFID: u32 = 0xA006;
    const PRODUCT_NAME: u32 = 0xA009;
    const DOMAIN: u32 = 0xA00F;
    const UUID: u32 = 0xA011;
    const MEMORY_AVAIL: u32 = 0xA015;
    const NEAREST_CPU: u32 = 0xA113;
    const NAME_BYTES: usize = 64;
    const UUID_BYTES: usize = 21;

    let runtime = Runtime::lock()?;
    let (gpu, ledger) = (runtime.device(agent)?, runtime.ledger());
    // SAFETY: the types and the sizes of the texts are those of the header.
    unsafe {
        let text = |text: &str, capacity| Ok(value.cast().set_text(text, capacity)?);
        match (attribute, gpu) {
            (NAME, Some(_)) => text("gfx90a", NAME_BYTES),
            (PRODUCT_NAME, Some(_)) => text(Identity::NAME, NAME_BYTES),
            (VENDOR_NAME, Some(_)) => text("AMD", NAME_BYTES),
            (NAME | PRODUCT_NAME | VENDOR_NAME, None) => text("CPU", NAME_BYTES),
            (UUID, _) => text(&gpu.as_ref().map_or("CPU-XX".into(), uuid), UUID_BYTES),
            // `FEATURE` 1 means "dispatches kernels", and `DEVICE` 1 means "is a GPU".
            (FEATURE | DEVICE, _) => answer(value, u32::from(gpu.is_some())),
            (NODE | DRIVER_NODE_ID, _) => answer(value, gpu.map_or(0, |gpu| gpu.number + 1)),
            (BDFID, _) => answer(value, gpu.map_or(0, |gpu| gpu.pci_bus << 8)),
            (DOMAIN, _) => answer(value, gpu.map_or(0, |_| Identity::PCI_DOMAIN)),
            (NEAREST_CPU, _) => answer(value, Agent::CPU),
            (MEMORY_AVAIL, Some(gpu)) => {
                answer(value, ledger.config().capacity.saturating_sub(ledger.used(gpu.number)?))
            }
            _ => refuse(&format!("hsa_agent_get_info({attribute:#x})")),
        }
    }
}
