//! Streams, whose work the model's queue runs.

use std::cell::Cell;
use std::sync::MutexGuard;

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Fence, StreamKind, Task, Work};

use crate::driver::Driver;
use crate::objects::{ContextHandle, LEGACY, PER_THREAD, Stream, StreamHandle};
use crate::status::{Code, Status, require};

export! {
    create as cuStreamCreate,
    create_with_priority as cuStreamCreateWithPriority,
    priority_range as cuCtxGetStreamPriorityRange,
    destroy as cuStreamDestroy cuStreamDestroy_v2,
    get_context as cuStreamGetCtx cuStreamGetCtx_ptsz,
    get_flags as cuStreamGetFlags cuStreamGetFlags_ptsz,
    is_capturing as cuStreamIsCapturing cuStreamIsCapturing_ptsz,
    synchronize::<LEGACY> as cuStreamSynchronize,
    synchronize::<PER_THREAD> as cuStreamSynchronize_ptsz,
    query::<LEGACY> as cuStreamQuery,
    query::<PER_THREAD> as cuStreamQuery_ptsz,
    add_callback::<LEGACY> as cuStreamAddCallback,
    add_callback::<PER_THREAD> as cuStreamAddCallback_ptsz,
    launch_on_host::<LEGACY> as cuLaunchHostFunc,
    launch_on_host::<PER_THREAD> as cuLaunchHostFunc_ptsz,
}

const NON_BLOCKING: u32 = 1;

thread_local! {
    /// The id of this thread's default stream in every context, or 0 before its first use.
    static THREAD_STREAM: Cell<u64> = const { Cell::new(0) };
}

impl Driver {
    /// Looks a stream up. Its context must not have failed. The null handle means the legacy stream.
    pub fn stream(&mut self, handle: StreamHandle) -> Status<Stream> {
        let stream = match handle.or(LEGACY).0 {
            LEGACY => Stream::new(self.current()?, 0, StreamKind::Legacy),
            PER_THREAD => {
                if THREAD_STREAM.get() == 0 {
                    THREAD_STREAM.set(self.new_handle() as u64);
                }
                Stream::new(self.current()?, THREAD_STREAM.get(), StreamKind::Blocking)
            }
            _ => *self.streams.get(&handle).ok_or(Code::INVALID_HANDLE)?,
        };
        self.queue.check(stream.context.label())?;
        Ok(stream)
    }

    pub fn submit(&mut self, stream: StreamHandle, work: Work) -> Status {
        let stream = self.stream(stream)?;
        self.queue.submit(stream.queued, work);
        Ok(())
    }

    fn fence(&mut self, stream: StreamHandle) -> Status<Fence> {
        let stream = self.stream(stream)?;
        Ok(self.queue.stream_fence(stream.queued))
    }
}

/// Puts a kernel on a stream, and waits if that is full. The kernel runs on the device thread, which may lock the driver.
pub fn launch(mut driver: MutexGuard<Driver>, stream: StreamHandle, task: Box<dyn Task>) -> Status {
    let (stream, queue) = (driver.stream(stream)?.queued, driver.queue);
    queue.submit(stream, queue.kernel(task));
    queue.overflow(stream).map_or(Ok(()), |fence| wait(driver, &fence))
}

/// Unlocks the driver, which kernels need, and waits for `fence`.
pub fn wait(driver: MutexGuard<Driver>, fence: &Fence) -> Status {
    let queue = driver.queue;
    drop(driver);
    Ok(queue.wait(fence)?)
}

/// Unlocks the driver, and fails with `NOT_READY` unless `fence` has passed.
pub fn require_passed(driver: MutexGuard<Driver>, fence: &Fence) -> Status {
    let queue = driver.queue;
    drop(driver);
    if queue.query(fence)? { Ok(()) } else { Err(Code::NOT_READY) }
}

extern "C" fn create(stream: Out<StreamHandle>, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.current()?;
    require(flags & !NON_BLOCKING == 0)?;
    let handle = StreamHandle(driver.new_handle());
    stream.set(handle)?;
    let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
    driver.streams.insert(handle, Stream::new(context, handle.0 as u64, kind));
    Ok(())
}

/// A priority is clamped to the device's range, which is only 0.
extern "C" fn create_with_priority(stream: Out<StreamHandle>, flags: u32, _priority: i32) -> Status {
    create(stream, flags)
}

extern "C" fn priority_range(least: Out<i32>, greatest: Out<i32>) -> Status {
    Driver::lock()?.current()?;
    least.set_if_wanted(0);
    greatest.set_if_wanted(0);
    Ok(())
}

/// Returns at once. The stream's work still runs.
extern "C" fn destroy(stream: StreamHandle) -> Status {
    Driver::lock()?.streams.remove(&stream).map(drop).ok_or(Code::INVALID_HANDLE)
}

extern "C" fn synchronize<const DEFAULT: usize>(stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    let fence = driver.fence(stream.or(DEFAULT))?;
    wait(driver, &fence)
}

extern "C" fn query<const DEFAULT: usize>(stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    let fence = driver.fence(stream.or(DEFAULT))?;
    require_passed(driver, &fence)
}

extern "C" fn get_context(stream: StreamHandle, context: Out<ContextHandle>) -> Status {
    Ok(context.set(Driver::lock()?.stream(stream)?.context)?)
}

extern "C" fn get_flags(stream: StreamHandle, flags: Out<u32>) -> Status {
    let kind = Driver::lock()?.stream(stream)?.queued.kind;
    Ok(flags.set(if kind == StreamKind::NonBlocking { NON_BLOCKING } else { 0 })?)
}

extern "C" fn is_capturing(stream: StreamHandle, capturing: Out<i32>) -> Status {
    Driver::lock()?.stream(stream)?;
    Ok(capturing.set(0)?)
}

extern "C" fn add_callback<const DEFAULT: usize>(
    stream: StreamHandle,
    callback: Option<extern "C" fn(StreamHandle, Status, usize)>,
    data: usize,
    flags: u32,
) -> Status {
    let callback = callback.filter(|_| flags == 0).ok_or(Code::INVALID_VALUE)?;
    let work = Work::callback(move |health| callback(stream, health.map_err(Code::from), data));
    Driver::lock()?.submit(stream.or(DEFAULT), work)
}

/// Unlike a callback, a host function is not called once its context has failed.
extern "C" fn launch_on_host<const DEFAULT: usize>(
    stream: StreamHandle,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Status {
    let function = function.ok_or(Code::INVALID_VALUE)?;
    Driver::lock()?.submit(stream.or(DEFAULT), Work::host_function(move || function(data)))
}
