//! Streams. Work is done when it is submitted, so a stream is always idle.

use rankle_device_model::ffi::{Out, export};

use super::status::{Code, Status};
use crate::driver::Driver;

export! {
    create as aclrtCreateStream aclrtCreateStreamWithConfig,
    destroy as aclrtDestroyStream aclrtDestroyStreamForce,
    wait as aclrtSynchronizeStream aclrtSynchronizeStreamWithTimeout,
}

/// `aclrtStream`. Null is the current device's default stream.
pub type Stream = usize;

extern "C" fn create(stream: Out<Stream>) -> Status {
    let mut driver = Driver::lock()?;
    let (device, handle) = (driver.current()?, driver.new_handle());
    stream.set(handle)?;
    driver.streams.insert(handle, device);
    Ok(())
}

extern "C" fn destroy(stream: Stream) -> Status {
    wait(stream)?;
    Driver::lock()?.streams.remove(&stream).map(drop).ok_or(Code::INVALID_PARAM)
}

pub extern "C" fn wait(stream: Stream) -> Status {
    let driver = Driver::lock()?;
    let device = driver.current()?;
    if stream == 0 || driver.streams.get(&stream) == Some(&device) {
        Ok(())
    } else {
        Err(Code::STREAM_CONTEXT)
    }
}
