//! Events, within a process and between processes.

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Fence, SharedEvent, StreamKind, Work};

use crate::driver::Driver;
use crate::objects::{Event, EventHandle, LEGACY, PER_THREAD, Stream, StreamHandle};
use crate::status::{Code, Status, require};
use crate::stream::{require_passed, wait};

export! {
    create as cuEventCreate,
    destroy as cuEventDestroy cuEventDestroy_v2,
    record::<LEGACY> as cuEventRecord,
    record::<PER_THREAD> as cuEventRecord_ptsz,
    record_with_flags::<LEGACY> as cuEventRecordWithFlags,
    record_with_flags::<PER_THREAD> as cuEventRecordWithFlags_ptsz,
    query as cuEventQuery,
    synchronize as cuEventSynchronize,
    wait_on_stream::<LEGACY> as cuStreamWaitEvent,
    wait_on_stream::<PER_THREAD> as cuStreamWaitEvent_ptsz,
    elapsed as cuEventElapsedTime cuEventElapsedTime_v2,
    share as cuIpcGetEventHandle,
    open as cuIpcOpenEventHandle,
}

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// `CUipcEventHandle`.
#[repr(C)]
struct IpcHandle {
    /// The UUID of the job's first device, which tells a handle from stray bytes.
    job: [u8; 16],
    event: SharedEvent,
    zeros: [u8; 32],
}

impl Driver {
    /// Looks an event up. Its context must not have failed.
    pub fn event(&mut self, handle: EventHandle) -> Status<&mut Event> {
        let event = self.events.get_mut(&handle).ok_or(Code::INVALID_HANDLE)?;
        self.queue.check(event.context.label())?;
        Ok(event)
    }

    fn new_event(&mut self, result: Out<EventHandle>, is_timed: bool, shared: Option<SharedEvent>) -> Status {
        let (context, handle) = (self.current()?, EventHandle(self.new_handle()));
        result.set(handle)?;
        self.events.insert(handle, Event { context, is_timed, shared, latest: Default::default() });
        Ok(())
    }

    /// The work that an event follows. That of other processes is awaited by a task on a stream of its own.
    fn event_fence(&mut self, handle: EventHandle) -> Status<Fence> {
        let Event { context, shared, latest, .. } = self.event(handle)?.clone();
        let Some(pending) = shared.map(|it| it.pending(self.ledger())).transpose()?.flatten() else {
            return Ok(latest.fence);
        };
        let stream = Stream::new(context, self.new_handle() as u64, StreamKind::NonBlocking).queued;
        self.queue.submit(stream, Work::Task(Box::new(pending)));
        Ok(self.queue.stream_fence(stream))
    }
}

extern "C" fn create(event: Out<EventHandle>, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS) == 0)?;
    require(flags & (DISABLE_TIMING | INTERPROCESS) != INTERPROCESS)?;
    let shared = (flags & INTERPROCESS != 0).then(|| SharedEvent::new(driver.memory.session()));
    driver.new_event(event, flags & DISABLE_TIMING == 0, shared)
}

extern "C" fn destroy(event: EventHandle) -> Status {
    Driver::lock()?.events.remove(&event).map(drop).ok_or(Code::INVALID_HANDLE)
}

extern "C" fn record<const DEFAULT: usize>(event: EventHandle, stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    let (queue, Stream { context, queued: stream, .. }) = (driver.queue, driver.stream(stream.or(DEFAULT))?);
    if driver.event(event)?.context != context {
        return Err(Code::INVALID_HANDLE);
    }
    if let Some(shared) = driver.event(event)?.shared.filter(|_| !queue.is_idle(stream)) {
        queue.submit(stream, shared.record(driver.memory.session())?);
    }
    driver.event(event)?.latest = queue.record(stream);
    Ok(())
}

/// The only flag is for streams that are being captured, and none can be.
extern "C" fn record_with_flags<const DEFAULT: usize>(
    event: EventHandle,
    stream: StreamHandle,
    flags: u32,
) -> Status {
    require(flags == 0)?;
    record::<DEFAULT>(event, stream)
}

extern "C" fn query(event: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let Event { shared, latest, .. } = driver.event(event)?.clone();
    let pending = shared.map(|it| it.pending(driver.ledger())).transpose()?.flatten();
    require_passed(driver, &latest.fence)?;
    if pending.is_some() { Err(Code::NOT_READY) } else { Ok(()) }
}

extern "C" fn synchronize(event: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let fence = driver.event_fence(event)?;
    wait(driver, &fence)
}

extern "C" fn wait_on_stream<const DEFAULT: usize>(
    stream: StreamHandle,
    event: EventHandle,
    _flags: u32,
) -> Status {
    let mut driver = Driver::lock()?;
    let (stream, fence) = (driver.stream(stream.or(DEFAULT))?, driver.event_fence(event)?);
    driver.queue.order_after(stream.queued, &fence);
    Ok(())
}

extern "C" fn elapsed(milliseconds: Out<f32>, start: EventHandle, end: EventHandle) -> Status {
    let recording = |handle| {
        let Event { is_timed, latest, .. } = Driver::lock()?.event(handle)?.clone();
        if is_timed && latest.is_recorded() { Ok(latest) } else { Err(Code::INVALID_HANDLE) }
    };
    let (first, last) = (recording(start)?, recording(end)?);
    query(start).and(query(end))?;
    Ok(milliseconds.set(last.milliseconds_since(&first).ok_or(Code::NOT_READY)?)?)
}

extern "C" fn share(result: Out<IpcHandle>, event: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let event = driver.event(event)?.shared.ok_or(Code::INVALID_HANDLE)?;
    Ok(result.set(IpcHandle { job: driver.ledger().device(0)?.uuid, event, zeros: [0; _] })?)
}

extern "C" fn open(event: Out<EventHandle>, handle: IpcHandle) -> Status {
    let mut driver = Driver::lock()?;
    require(handle.job == driver.ledger().device(0)?.uuid)?;
    driver.new_event(event, false, Some(handle.event))
}
