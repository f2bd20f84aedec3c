//! Events. As with `aclrtCreateEventExWithFlag`, a wait is for the latest recording, and none needs a reset.

use rankle_device_model::Event;
use rankle_device_model::ffi::{Out, export};

use super::status::{Code, Status};
use super::stream::{StreamHandle, has_passed, wait_within};
use crate::driver::Driver;

export! {
    // The flags say what an event may be used for. Here each is good for everything.
    create as aclrtCreateEvent aclrtCreateEventWithFlag aclrtCreateEventExWithFlag,
    destroy as aclrtDestroyEvent,
    record as aclrtRecordEvent,
    reset as aclrtResetEvent,
    query as aclrtQueryEventStatus,
    synchronize as aclrtSynchronizeEvent,
    synchronize_within as aclrtSynchronizeEventWithTimeout,
    wait_on_stream as aclrtStreamWaitEvent,
    elapsed as aclrtEventElapsedTime,
}

/// `aclrtEvent`.
type EventHandle = usize;

impl Driver {
    fn event(&mut self, handle: EventHandle) -> Status<&mut Event> {
        self.events.get_mut(&handle).map(|(_, event)| event).ok_or(Code::INVALID_PARAM)
    }
}

extern "C" fn create(event: Out<EventHandle>) -> Status {
    let mut driver = Driver::lock()?;
    let (device, handle) = (driver.current()?, driver.new_handle());
    event.set(handle)?;
    driver.events.insert(handle, (device, Event::default()));
    Ok(())
}

extern "C" fn destroy(event: EventHandle) -> Status {
    Driver::lock()?.events.remove(&event).map(drop).ok_or(Code::INVALID_PARAM)
}

extern "C" fn record(event: EventHandle, stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    let (queue, stream) = (driver.queue, driver.stream(stream)?);
    driver.event(event).map(|event| *event = queue.record(stream))
}

extern "C" fn reset(event: EventHandle, stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream).and(driver.event(event)).map(drop)
}

extern "C" fn query(event: EventHandle, status: Out<i32>) -> Status {
    const NOT_READY: i32 = 0;
    const COMPLETE: i32 = 1;

    let mut driver = Driver::lock()?;
    let event = driver.event(event)?.clone();
    Ok(status.set(if event.is_recorded() && has_passed(driver, &event.fence)? {
        COMPLETE
    } else {
        NOT_READY
    })?)
}

extern "C" fn synchronize(event: EventHandle) -> Status {
    synchronize_within(event, -1)
}

extern "C" fn synchronize_within(event: EventHandle, milliseconds: i32) -> Status {
    let mut driver = Driver::lock()?;
    let fence = driver.event(event)?.fence.clone();
    wait_within(driver, &fence, milliseconds, Code::EVENT_TIMEOUT)
}

extern "C" fn wait_on_stream(stream: StreamHandle, event: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let (queue, stream) = (driver.queue, driver.stream(stream)?);
    driver.event(event).map(|event| queue.order_after(stream, &event.fence))
}

extern "C" fn elapsed(milliseconds: Out<f32>, start: EventHandle, end: EventHandle) -> Status {
    let mut driver = Driver::lock()?;
    let start = driver.event(start)?.clone();
    Ok(milliseconds.set(driver.event(end)?.milliseconds_since(&start).ok_or(Code::RT_PARAM_INVALID)?)?)
}
