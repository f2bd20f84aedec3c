//! Events.

use rankle_device_model::Queue;
use rankle_device_model::ffi::{Out, export};

use crate::objects::Event;
use crate::runtime::{Runtime, with_runtime};
use crate::status::{Code, Status, recorded};
use crate::stream::{NULL, PER_THREAD, require_passed};

export! {
    create as hipEventCreate,
    create_with_flags as hipEventCreateWithFlags,
    destroy as hipEventDestroy,
    record::<NULL> as hipEventRecord,
    record::<PER_THREAD> as hipEventRecord_spt,
    synchronize as hipEventSynchronize,
    query as hipEventQuery,
    elapsed as hipEventElapsedTime,
    wait_on_stream::<NULL> as hipStreamWaitEvent,
    wait_on_stream::<PER_THREAD> as hipStreamWaitEvent_spt,
}

const DISABLE_TIMING: u32 = 2;

impl Runtime {
    fn event(&mut self, handle: usize) -> Status<&mut Event> {
        self.events.get_mut(&handle).ok_or(Code::InvalidHandle)
    }
}

/// A copy of an event, for which the caller can wait with the runtime unlocked.
fn look_up(handle: usize) -> Status<(&'static Queue, Event)> {
    let mut runtime = Runtime::lock()?;
    Ok((runtime.queue, runtime.event(handle)?.clone()))
}

extern "C" fn create(result: Out<usize>) -> Status {
    create_with_flags(result, 0)
}

extern "C" fn create_with_flags(result: Out<usize>, flags: u32) -> Status {
    with_runtime(|runtime| {
        let handle = runtime.new_handle();
        result.set(handle)?;
        runtime
            .events
            .insert(handle, Event { is_timed: flags & DISABLE_TIMING == 0, latest: Default::default() });
        Ok(())
    })
}

extern "C" fn destroy(event: usize) -> Status {
    with_runtime(|runtime| runtime.events.remove(&event).map(drop).ok_or(Code::InvalidHandle))
}

pub extern "C" fn record<const DEFAULT: usize>(event: usize, stream: usize) -> Status {
    with_runtime(|runtime| {
        let (queue, stream) = (runtime.queue, runtime.stream(stream, DEFAULT)?);
        runtime.event(event).map(|event| event.latest = queue.record(stream))
    })
}

extern "C" fn synchronize(event: usize) -> Status {
    recorded(|| look_up(event).and_then(|(queue, event)| Ok(queue.wait(&event.latest.fence)?)))
}

extern "C" fn query(event: usize) -> Status {
    recorded(|| look_up(event).and_then(|(queue, event)| require_passed(queue, &event.latest.fence)))
}

extern "C" fn elapsed(milliseconds: Out<f32>, start: usize, end: usize) -> Status {
    recorded(|| {
        let recording = |handle| {
            let (_, Event { is_timed, latest }) = look_up(handle)?;
            if is_timed && latest.is_recorded() { Ok(latest) } else { Err(Code::InvalidHandle) }
        };
        let (first, last) = (recording(start)?, recording(end)?);
        query(start).and(query(end))?;
        Ok(milliseconds.set(last.milliseconds_since(&first).ok_or(Code::NotReady)?)?)
    })
}

extern "C" fn wait_on_stream<const DEFAULT: usize>(stream: usize, event: usize, _flags: u32) -> Status {
    with_runtime(|runtime| {
        let (queue, stream) = (runtime.queue, runtime.stream(stream, DEFAULT)?);
        runtime.event(event).map(|event| queue.order_after(stream, &event.latest.fence))
    })
}
