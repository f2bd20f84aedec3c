//! Telling the runtime that a queue has stopped, in the ways that Linux does.

use std::sync::atomic::Ordering::SeqCst;

use rankle_device_model::ffi::complain;
use rankle_device_model::{KernelFault, KernelFaultKind};
use rankle_kernels::{Direction, Result};

use super::ring::Shared;
use super::{Engine, signal};
use crate::events::{HARDWARE_EXCEPTION, MEMORY_EXCEPTION};
use crate::memory::{Gpu, PageFault};

// The header of a queue's save area has the address of a word for the reason, and an event.
const HEADER_BYTES: usize = 40;
const REASON: usize = 24;
const EVENT: usize = 32;

// The bits of that word, from `kfd_dbg_trap_exception_code`.
const WAVE_TRAP: u64 = 1 << 1;
const ILLEGAL_INSTRUCTION: u64 = 1 << 3;
const APERTURE_VIOLATION: u64 = 1 << 5;

pub fn report(gpu: &Gpu, engine: Engine, fault: &KernelFault) {
    use KernelFaultKind::{Assertion, InvalidRead, InvalidWrite, Trap, Unsupported};
    let (process, gpu_id) = (gpu.process, gpu.process.gpu_id(gpu.device));
    // The runtime ends the process as soon as it hears, so the ledger is told first.
    let noted = process.session.ledger().note_kernel_fault(process.session.rank(), fault);
    noted.unwrap_or_else(|error| complain(&error));
    if fault.kind == Unsupported {
        complain(&format_args!("cannot run {}: {}", fault.kernel, fault.detail));
    }

    let page_fault = gpu.take_fault().filter(|_| matches!(fault.kind, InvalidRead | InvalidWrite));
    if let Some(PageFault { address, is_read_only }) = page_fault {
        let [low, high] = [address as u32 & !0xfff, (address >> 32) as u32];
        let details = [(!is_read_only).into(), is_read_only.into(), 0, 0, low, high, gpu_id, 0];
        return process.events.raise(MEMORY_EXCEPTION, details);
    }
    let reason = match fault.kind {
        Assertion | Trap => WAVE_TRAP,
        Unsupported => ILLEGAL_INSTRUCTION,
        _ => APERTURE_VIOLATION,
    };
    if !matches!(engine, Engine::Compute { save_area } if tell_queue(gpu, save_area, reason).is_ok()) {
        // The details say that the GPU hung and was reset.
        process.events.raise(HARDWARE_EXCEPTION, [0, 0, 0, gpu_id, 0, 0, 0, 0]);
    }
}

fn tell_queue(gpu: &Gpu, save_area: usize, reason: u64) -> Result {
    let header = Shared::new(gpu, save_area, HEADER_BYTES, Direction::Read)?;
    let word = Shared::new(gpu, header.u64(REASON).load(SeqCst) as usize, 8, Direction::Write)?;
    word.u64(0).fetch_or(reason, SeqCst);
    signal::interrupt(gpu, header.u32(EVENT).load(SeqCst));
    Ok(())
}
