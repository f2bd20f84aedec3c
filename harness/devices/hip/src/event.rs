//! Events. Each is complete as soon as it is recorded.

use std::time::Instant;

use rankle_device_model::ffi::{Out, export};

use crate::objects::Event;
use crate::runtime::{Runtime, with_runtime};
use crate::status::{Code, Status};

export! {
    create as hipEventCreate,
    create_with_flags as hipEventCreateWithFlags,
    destroy as hipEventDestroy,
    record as hipEventRecord hipEventRecord_spt,
    synchronize as hipEventSynchronize hipEventQuery,
    elapsed as hipEventElapsedTime,
    wait_on_stream as hipStreamWaitEvent hipStreamWaitEvent_spt,
}

const DISABLE_TIMING: u32 = 2;

impl Runtime {
    fn event(&mut self, handle: usize) -> Status<&mut Event> {
        self.events.get_mut(&handle).ok_or(Code::InvalidHandle)
    }
}

extern "C" fn create(result: Out<usize>) -> Status {
    create_with_flags(result, 0)
}

extern "C" fn create_with_flags(result: Out<usize>, flags: u32) -> Status {
    with_runtime(|runtime| {
        let handle = runtime.new_handle();
        result.set(handle)?;
        runtime.events.insert(handle, Event { is_timed: flags & DISABLE_TIMING == 0, recorded: None });
        Ok(())
    })
}

extern "C" fn destroy(event: usize) -> Status {
    with_runtime(|runtime| runtime.events.remove(&event).map(drop).ok_or(Code::InvalidHandle))
}

extern "C" fn record(event: usize, stream: usize) -> Status {
    with_runtime(|runtime| {
        runtime.stream(stream)?;
        runtime.event(event).map(|event| event.recorded = Some(Instant::now()))
    })
}

extern "C" fn synchronize(event: usize) -> Status {
    with_runtime(|runtime| runtime.event(event).map(drop))
}

extern "C" fn elapsed(milliseconds: Out<f32>, start: usize, end: usize) -> Status {
    with_runtime(|runtime| {
        let mut time = |handle| {
            let event = runtime.event(handle)?;
            event.recorded.filter(|_| event.is_timed).ok_or(Code::InvalidHandle)
        };
        let (start, end) = (time(start)?, time(end)?);
        // Each difference stops at zero, and the events may be in either order.
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        Ok(milliseconds.set(seconds * 1000.0)?)
    })
}

extern "C" fn wait_on_stream(stream: usize, event: usize, _flags: u32) -> Status {
    with_runtime(|runtime| runtime.stream(stream).and(runtime.event(event)).map(drop))
}
