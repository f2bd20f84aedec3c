//! Events. No stream has work pending, so an event has always happened, in every process.

use std::time::Instant;

use rankle_device_model::ffi::{Out, export};

use crate::driver::Driver;
use crate::objects::{Event, EventHandle, StreamHandle};
use crate::status::{Code, Status, require};

export! {
    create as cuEventCreate,
    destroy as cuEventDestroy cuEventDestroy_v2,
    record as cuEventRecord cuEventRecord_ptsz,
    wait as cuEventQuery cuEventSynchronize,
    wait_on_stream as cuStreamWaitEvent cuStreamWaitEvent_ptsz,
    elapsed as cuEventElapsedTime cuEventElapsedTime_v2,
    share as cuIpcGetEventHandle,
    open as cuIpcOpenEventHandle,
}

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// `CUipcEventHandle`.
#[repr(C)]
struct SharedEvent {
    /// The UUID of the job's first device, which tells a handle from stray bytes.
    job: [u8; 16],
    session: [u8; 8],
    event: [u8; 8],
    zeros: [u8; 32],
}

impl Driver {
    pub fn event(&mut self, handle: EventHandle) -> Status<&mut Event> {
        self.events.get_mut(&handle).ok_or(Code::INVALID_HANDLE)
    }
}

extern "C" fn create(event: Out<EventHandle>, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.current()?;
    require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS) == 0)?;
    require(flags & (DISABLE_TIMING | INTERPROCESS) != INTERPROCESS)?;
    let handle = EventHandle(driver.new_handle());
    event.set(handle)?;
    driver.events.insert(handle, Event { context, flags, recorded: None });
    Ok(())
}

extern "C" fn destroy(event: EventHandle) -> Status {
    Driver::lock()?.events.remove(&event).map(drop).ok_or(Code::INVALID_HANDLE)
}

extern "C" fn record(event: EventHandle, stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream)?;
    driver.event(event)?.recorded = Some(Instant::now());
    Ok(())
}

extern "C" fn wait(event: EventHandle) -> Status {
    Driver::lock()?.event(event).map(drop)
}

extern "C" fn wait_on_stream(stream: StreamHandle, event: EventHandle, _flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream)?;
    driver.event(event).map(drop)
}

extern "C" fn elapsed(milliseconds: Out<f32>, start: EventHandle, end: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let mut time = |handle| {
        let event = driver.event(handle)?;
        event.recorded.filter(|_| event.flags & DISABLE_TIMING == 0).ok_or(Code::INVALID_HANDLE)
    };
    let (start, end) = (time(start)?, time(end)?);
    // One of the two differences saturates at zero.
    let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
    Ok(milliseconds.set(seconds * 1000.0)?)
}

extern "C" fn share(shared: Out<SharedEvent>, event: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    if driver.event(event)?.flags & INTERPROCESS == 0 {
        return Err(Code::INVALID_HANDLE);
    }
    Ok(shared.set(SharedEvent {
        job: driver.ledger().device(0)?.uuid,
        session: driver.memory.session().number().to_le_bytes(),
        event: event.0.to_le_bytes(),
        zeros: [0; _],
    })?)
}

extern "C" fn open(event: Out<EventHandle>, shared: SharedEvent) -> Status {
    require(shared.job == Driver::lock()?.ledger().device(0)?.uuid)?;
    create(event, DISABLE_TIMING | INTERPROCESS)
}
