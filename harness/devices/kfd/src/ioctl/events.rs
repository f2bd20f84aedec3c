//! The ioctls of events.

use std::time::Duration;

use crate::abi::{Result, UserArray, structs};
use crate::events::Awaited;
use crate::process::Process;

/// Where `/dev/kfd` has the page of events.
const PAGE_OFFSET: u64 = 2 << 62;

const COMPLETE: u32 = 0;
const TIMED_OUT: u32 = 1;
const FAILED: u32 = 2;

structs! {
    pub struct Create { page: u64, trigger: u32, kind: u32, resets_itself: u32, _node: u32, id: u32, slot: u32 }

    pub struct Wait { events: UserArray<Awaited>, count: u32, needs_all: u32, milliseconds: u32, result: u32 }
}

pub fn create(process: &Process, request: &mut Create) -> Result {
    let (id, has_slot) = process.events.create(request.kind, request.resets_itself != 0)?;
    (request.id, request.trigger) = (id, id);
    if has_slot {
        (request.page, request.slot) = (PAGE_OFFSET, id);
    }
    Ok(())
}

pub fn wait(process: &Process, request: &mut Wait) -> Result {
    // The thread has probably just rung a doorbell.
    process.scheduler.wake();
    let limit = match request.milliseconds {
        u32::MAX => Duration::MAX,
        milliseconds => Duration::from_millis(milliseconds.into()),
    };
    request.result = FAILED;
    let mut awaited = request.events.read_all(request.count)?;
    let has_happened = process.events.wait(&mut awaited, request.needs_all != 0, limit)?;
    request.result = if has_happened { COMPLETE } else { TIMED_OUT };
    request.events.write_all(awaited)
}
