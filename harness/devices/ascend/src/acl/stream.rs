//! Streams, whose work the model's queue runs. None follows another, not even the default stream.

use std::sync::MutexGuard;
use std::time::Duration;

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Fence, Stream, StreamKind, Work};

use super::status::{Code, Status};
use crate::driver::Driver;

export! {
    create as aclrtCreateStream aclrtCreateStreamWithConfig,
    destroy as aclrtDestroyStream,
    destroy_at_once as aclrtDestroyStreamForce,
    synchronize as aclrtSynchronizeStream,
    synchronize_within as aclrtSynchronizeStreamWithTimeout,
    query as aclrtStreamQuery,
    launch_on_host as aclrtLaunchHostFunc,
}

/// `aclrtStream`. Null is the current device's default stream.
pub type StreamHandle = usize;

impl Driver {
    pub fn stream(&self, handle: StreamHandle) -> Status<Stream> {
        let device = self.current()?;
        if handle != 0 && self.streams.get(&handle) != Some(&device) {
            return Err(Code::STREAM_CONTEXT);
        }
        Ok(Stream { context: device.into(), id: handle as u64, kind: StreamKind::NonBlocking })
    }

    fn fence(&self, handle: StreamHandle) -> Status<Fence> {
        Ok(self.queue.stream_fence(self.stream(handle)?))
    }
}

/// Unlocks the driver, and waits for `fence`.
pub fn wait(driver: MutexGuard<Driver>, fence: &Fence) -> Status {
    let queue = driver.queue;
    drop(driver);
    Ok(queue.wait(fence)?)
}

/// Like [`wait`], but fails with `late` after some `milliseconds`, unless those are 0 or fewer.
pub fn wait_within(driver: MutexGuard<Driver>, fence: &Fence, milliseconds: i32, late: Code) -> Status {
    let (queue, Ok(milliseconds @ 1..)) = (driver.queue, u64::try_from(milliseconds)) else {
        return wait(driver, fence);
    };
    drop(driver);
    queue.wait_within(fence, Duration::from_millis(milliseconds))?.then_some(()).ok_or(late)
}

/// Unlocks the driver, and tells whether `fence` has passed.
pub fn has_passed(driver: MutexGuard<Driver>, fence: &Fence) -> Status<bool> {
    let queue = driver.queue;
    drop(driver);
    Ok(queue.query(fence)?)
}

extern "C" fn create(stream: Out<StreamHandle>) -> Status {
    let mut driver = Driver::lock()?;
    let (device, handle) = (driver.current()?, driver.new_handle());
    stream.set(handle)?;
    driver.streams.insert(handle, device);
    Ok(())
}

extern "C" fn destroy(stream: StreamHandle) -> Status {
    synchronize(stream).and(destroy_at_once(stream))
}

extern "C" fn destroy_at_once(stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream)?;
    driver.streams.remove(&stream).map(drop).ok_or(Code::INVALID_PARAM)
}

extern "C" fn synchronize(stream: StreamHandle) -> Status {
    synchronize_within(stream, -1)
}

extern "C" fn synchronize_within(stream: StreamHandle, milliseconds: i32) -> Status {
    let driver = Driver::lock()?;
    let fence = driver.fence(stream)?;
    wait_within(driver, &fence, milliseconds, Code::STREAM_TIMEOUT)
}

extern "C" fn query(stream: StreamHandle, status: Out<i32>) -> Status {
    const COMPLETE: i32 = 0;
    const NOT_READY: i32 = 1;

    let driver = Driver::lock()?;
    let fence = driver.fence(stream)?;
    Ok(status.set(if has_passed(driver, &fence)? { COMPLETE } else { NOT_READY })?)
}

extern "C" fn launch_on_host(
    stream: StreamHandle,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Status {
    let (driver, function) = (Driver::lock()?, function.ok_or(Code::INVALID_PARAM)?);
    driver.queue.submit(driver.stream(stream)?, Work::host_function(move || function(data)));
    Ok(())
}
