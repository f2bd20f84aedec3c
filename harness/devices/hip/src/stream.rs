//! Streams, whose work the model's queue runs.

use std::cell::Cell;

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Fence, Queue, Stream, StreamKind, Work};

use crate::runtime::{Runtime, current, with_runtime};
use crate::status::{Code, Status, recorded, require};

export! {
    create as hipStreamCreate,
    create_with_flags as hipStreamCreateWithFlags hipStreamCreateWithPriority,
    destroy as hipStreamDestroy,
    flags as hipStreamGetFlags hipStreamGetFlags_spt,
    priority as hipStreamGetPriority hipStreamGetPriority_spt,
    priority_range as hipDeviceGetStreamPriorityRange,
    device as hipStreamGetDevice,
    synchronize::<NULL> as hipStreamSynchronize,
    synchronize::<PER_THREAD> as hipStreamSynchronize_spt,
    query::<NULL> as hipStreamQuery,
    query::<PER_THREAD> as hipStreamQuery_spt,
    add_callback::<NULL> as hipStreamAddCallback,
    add_callback::<PER_THREAD> as hipStreamAddCallback_spt,
    call_on_host::<NULL> as hipLaunchHostFunc,
    call_on_host::<PER_THREAD> as hipLaunchHostFunc_spt,
}

/// The handle of the device's null stream.
pub const NULL: usize = 0;
const LEGACY: usize = 1;
/// The handle of the calling thread's default stream, which is what null means to calls that end in `_spt`.
pub const PER_THREAD: usize = 2;
const NON_BLOCKING: u32 = 1;

thread_local! {
    /// The id of this thread's default stream on every device, or 0 before its first use.
    static THREAD_STREAM: Cell<u64> = const { Cell::new(0) };
}

impl Runtime {
    /// Looks a stream up, for a call to which the null handle means `default`.
    pub fn stream(&mut self, handle: usize, default: usize) -> Status<Stream> {
        let context = current() as u64;
        match if handle == NULL { default } else { handle } {
            NULL | LEGACY => Ok(Stream::legacy(context)),
            PER_THREAD => {
                if THREAD_STREAM.get() == 0 {
                    THREAD_STREAM.set(self.new_handle() as u64);
                }
                Ok(Stream { context, id: THREAD_STREAM.get(), kind: StreamKind::Blocking })
            }
            _ => self.streams.get(&handle).copied().ok_or(Code::InvalidHandle),
        }
    }
}

/// The body of an entry point that puts work on a stream or waits for it. The runtime is not locked meanwhile.
pub fn with_stream(handle: usize, default: usize, body: impl FnOnce(&Queue, Stream) -> Status) -> Status {
    recorded(|| {
        let mut runtime = Runtime::lock()?;
        let (queue, stream) = (runtime.queue, runtime.stream(handle, default)?);
        drop(runtime);
        body(queue, stream)
    })
}

/// Fails with `NotReady` unless `fence` has passed.
pub fn require_passed(queue: &Queue, fence: &Fence) -> Status {
    if queue.query(fence)? { Ok(()) } else { Err(Code::NotReady) }
}

extern "C" fn create(result: Out<usize>) -> Status {
    create_with_flags(result, 0)
}

extern "C" fn create_with_flags(result: Out<usize>, flags: u32) -> Status {
    with_runtime(|runtime| {
        require(flags & !NON_BLOCKING == 0)?;
        let handle = runtime.new_handle();
        result.set(handle)?;
        let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
        runtime.streams.insert(handle, Stream { context: current() as u64, id: handle as u64, kind });
        Ok(())
    })
}

/// Unlike CUDA's, it waits for the stream's work.
extern "C" fn destroy(stream: usize) -> Status {
    let outcome = synchronize::<NULL>(stream);
    with_runtime(|runtime| runtime.streams.remove(&stream).ok_or(Code::InvalidHandle).and(outcome))
}

extern "C" fn synchronize<const DEFAULT: usize>(stream: usize) -> Status {
    with_stream(stream, DEFAULT, |queue, stream| Ok(queue.wait(&queue.stream_fence(stream))?))
}

extern "C" fn query<const DEFAULT: usize>(stream: usize) -> Status {
    with_stream(stream, DEFAULT, |queue, stream| require_passed(queue, &queue.stream_fence(stream)))
}

extern "C" fn flags(stream: usize, flags: Out<u32>) -> Status {
    with_stream(stream, NULL, |_, stream| {
        Ok(flags.set(if stream.kind == StreamKind::NonBlocking { NON_BLOCKING } else { 0 })?)
    })
}

/// There is one priority, and any other is clamped to it.
extern "C" fn priority(stream: usize, priority: Out<i32>) -> Status {
    with_stream(stream, NULL, |_, _| Ok(priority.set(0)?))
}

extern "C" fn priority_range(least: Out<i32>, greatest: Out<i32>) -> Status {
    least.set_if_wanted(0);
    greatest.set_if_wanted(0);
    with_runtime(|_| Ok(()))
}

extern "C" fn device(stream: usize, device: Out<i32>) -> Status {
    with_stream(stream, NULL, |_, stream| Ok(device.set(stream.context as i32)?))
}

extern "C" fn add_callback<const DEFAULT: usize>(
    handle: usize,
    callback: Option<extern "C" fn(usize, Status, usize)>,
    data: usize,
    flags: u32,
) -> Status {
    with_stream(handle, DEFAULT, |queue, stream| {
        let callback = callback.filter(|_| flags == 0).ok_or(Code::InvalidValue)?;
        queue
            .submit(stream, Work::callback(move |health| callback(handle, health.map_err(Code::from), data)));
        Ok(())
    })
}

extern "C" fn call_on_host<const DEFAULT: usize>(
    stream: usize,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Status {
    with_stream(stream, DEFAULT, |queue, stream| {
        let function = function.ok_or(Code::InvalidValue)?;
        queue.submit(stream, Work::host_function(move || function(data)));
        Ok(())
    })
}
