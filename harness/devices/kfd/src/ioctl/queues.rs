//! The ioctls of queues.

use super::refuse;
use crate::abi::{Result, structs};
use crate::process::Process;
use crate::queues::{Engine, Layout};

// The types of queues.
const SDMA: u32 = 1;
const AQL: u32 = 2;
const SDMA_OVER_XGMI: u32 = 3;
const SDMA_OF_ENGINE: u32 = 4;

/// Where `/dev/kfd` has the doorbells.
const DOORBELLS_OFFSET: u64 = 3 << 62;

structs! {
    pub struct Create {
        ring: usize,
        write_pointer: usize,
        read_pointer: usize,
        doorbell: u64,
        ring_bytes: u32,
        gpu_id: u32,
        kind: u32,
        _percentage: u32,
        _priority: u32,
        id: u32,
        _end_of_pipe_buffer: [u64; 2],
        save_area: usize,
    }

    pub struct Update { ring: usize, id: u32, _ring_bytes: u32, percentage: u32, _priority: u32 }
}

pub fn create(process: &'static Process, request: &mut Create) -> Result {
    let Create { ring, write_pointer, read_pointer, save_area, .. } = *request;
    let engine = match request.kind {
        AQL => Engine::Compute { save_area },
        SDMA | SDMA_OVER_XGMI | SDMA_OF_ENGINE => Engine::Copy,
        kind => return refuse(format_args!("AMDKFD_IOC_CREATE_QUEUE of type {kind}")),
    };
    let layout = Layout { ring, bytes: request.ring_bytes as usize, read_pointer, write_pointer };
    request.id = process.queues.create(process, process.device(request.gpu_id)?, engine, layout)?;
    request.doorbell = DOORBELLS_OFFSET + 8 * u64::from(request.id);
    Ok(())
}

/// ROCr suspends a queue by giving it no share of the GPU. The bits above that share choose a chiplet.
pub fn update(process: &Process, request: &mut Update) -> Result {
    process.queues.set_paused(request.id, request.ring == 0 || request.percentage & 0xff == 0)
}
