//! Copies and fills. The driver is not locked while bytes move.
//!
//! Calls without `Async` in their names are on no stream, so they wait for no earlier work.

use std::sync::MutexGuard;

use rankle_device_model::ffi::export;
use rankle_device_model::{Completion, Result};

use super::status::{Code, Status, require};
use super::stream::StreamHandle;
use crate::driver::Driver;

export! {
    copy as aclrtMemcpy,
    copy_on as aclrtMemcpyAsync,
    fill as aclrtMemset,
    fill_on as aclrtMemsetAsync,
}

const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const INFERRED: i32 = 4;

impl Driver {
    fn is_known(&self, address: usize) -> bool {
        self.memory.range_of(address).is_some() || self.memory.find(address).is_some()
    }

    /// Fails unless the driver knows `address`. A freed device pointer would otherwise be taken for host memory.
    fn require_known(&self, address: usize) -> Status {
        self.is_known(address).then_some(()).ok_or(Code::DRIVER_INTERNAL)
    }
}

fn require_range(start: usize, bytes: usize) -> Status {
    require(start != 0 && start.checked_add(bytes).is_some())
}

/// Unlocks the driver, and does a transfer on a stream, or with none at once.
fn run(
    driver: MutexGuard<Driver>,
    stream: Option<StreamHandle>,
    completion: Completion,
    transfer: impl FnOnce() -> Result<()> + Send + 'static,
) -> Status {
    let (queue, stream) = (driver.queue, stream.map(|it| driver.stream(it)).transpose()?);
    drop(driver);
    match stream {
        Some(stream) => queue.transfer(stream, completion, transfer),
        None => Ok(transfer()?),
    }
}

/// `capacity` is only what the caller claims to have at `to`, and libraries overstate it.
fn copy_by(
    stream: Option<StreamHandle>,
    to: usize,
    capacity: usize,
    from: usize,
    bytes: usize,
    kind: i32,
) -> Status {
    let driver = Driver::lock()?;
    require(bytes <= capacity && (0..=INFERRED).contains(&kind))?;
    driver.stream(stream.unwrap_or_default())?;
    if bytes == 0 {
        return Ok(());
    }
    require_range(to, bytes).and(require_range(from, bytes))?;
    if kind == HOST_TO_DEVICE || kind == DEVICE_TO_DEVICE {
        driver.require_known(to)?;
    }
    if kind == DEVICE_TO_HOST || kind == DEVICE_TO_DEVICE {
        driver.require_known(from)?;
    }
    let is_pageable = !driver.is_known(to) || !driver.is_known(from);
    let completion = if is_pageable { Completion::Synchronous } else { Completion::Asynchronous };
    let (to, from) = (driver.memory.spans(to, bytes)?, driver.memory.spans(from, bytes)?);
    // SAFETY: the caller vouches for its host memory, which is used only within this call.
    run(driver, stream, completion, move || unsafe { to.copy_from(&from) })
}

fn fill_by(stream: Option<StreamHandle>, start: usize, capacity: usize, value: i32, bytes: usize) -> Status {
    let driver = Driver::lock()?;
    require(bytes <= capacity)?;
    driver.stream(stream.unwrap_or_default())?;
    require_range(start, bytes).and(driver.require_known(start))?;
    let spans = driver.memory.spans(start, bytes)?;
    // SAFETY: the memory is the driver's.
    run(driver, stream, Completion::Asynchronous, move || unsafe { spans.fill(&[value as u8]) })
}

extern "C" fn copy(to: usize, capacity: usize, from: usize, bytes: usize, kind: i32) -> Status {
    copy_by(None, to, capacity, from, bytes, kind)
}

extern "C" fn copy_on(
    to: usize,
    capacity: usize,
    from: usize,
    bytes: usize,
    kind: i32,
    on: StreamHandle,
) -> Status {
    copy_by(Some(on), to, capacity, from, bytes, kind)
}

extern "C" fn fill(start: usize, capacity: usize, value: i32, bytes: usize) -> Status {
    fill_by(None, start, capacity, value, bytes)
}

extern "C" fn fill_on(start: usize, capacity: usize, value: i32, bytes: usize, on: StreamHandle) -> Status {
    fill_by(Some(on), start, capacity, value, bytes)
}
