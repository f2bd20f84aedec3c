//! An HSA signal as a GPU sees it, which is `amd_signal_t`.

use std::sync::atomic::Ordering::SeqCst;

use rankle_kernels::{Direction, Result};

use super::ring::Shared;
use crate::clock;
use crate::memory::Gpu;

const BYTES: usize = 64;
const VALUE: usize = 8;
const MAILBOX: usize = 16;
const EVENT: usize = 24;
const START_TIME: usize = 32;
const END_TIME: usize = 40;

pub fn value(gpu: &Gpu, signal: usize) -> Result<i64> {
    Ok(Shared::new(gpu, signal, BYTES, Direction::Read)?.u64(VALUE).load(SeqCst) as i64)
}

/// Says that a packet, which began at `start_time`, is done. It may have no signal.
pub fn complete(gpu: &Gpu, signal: usize, start_time: u64) -> Result {
    if signal == 0 {
        return Ok(());
    }
    let signal = Shared::new(gpu, signal, BYTES, Direction::Write)?;
    // Once its value has changed, the program may destroy the signal.
    let event = (signal.u64(MAILBOX).load(SeqCst) != 0).then(|| signal.u32(EVENT).load(SeqCst));
    signal.u64(START_TIME).store(start_time, SeqCst);
    signal.u64(END_TIME).store(clock::ticks(), SeqCst);
    signal.u64(VALUE).fetch_sub(1, SeqCst);
    if let Some(event) = event {
        interrupt(gpu, event);
    }
    Ok(())
}

/// Wakes the threads that wait for an event. Linux ignores the interrupt of one that does not exist.
pub fn interrupt(gpu: &Gpu, event: u32) {
    let _ = gpu.process.events.set(event);
}
