//! Streams. Work is done when it is submitted, so a stream is always idle.

use std::ffi::c_void;

use rankle_device_model::ffi::{Out, export};

use crate::driver::Driver;
use crate::objects::{ContextHandle, Stream, StreamHandle};
use crate::status::{Code, Status, require};

export! {
    create as cuStreamCreate,
    create_with_priority as cuStreamCreateWithPriority,
    priority_range as cuCtxGetStreamPriorityRange,
    destroy as cuStreamDestroy cuStreamDestroy_v2,
    wait as cuStreamSynchronize cuStreamSynchronize_ptsz cuStreamQuery cuStreamQuery_ptsz,
    get_context as cuStreamGetCtx cuStreamGetCtx_ptsz,
    get_flags as cuStreamGetFlags cuStreamGetFlags_ptsz,
    is_capturing as cuStreamIsCapturing cuStreamIsCapturing_ptsz,
    add_callback as cuStreamAddCallback cuStreamAddCallback_ptsz,
    launch_on_host as cuLaunchHostFunc cuLaunchHostFunc_ptsz,
}

const NON_BLOCKING: u32 = 1;

impl Driver {
    pub fn stream(&mut self, handle: StreamHandle) -> Status<Stream> {
        match handle {
            StreamHandle::DEFAULT | StreamHandle::LEGACY | StreamHandle::PER_THREAD => {
                Ok(Stream { context: self.current()?, flags: 0 })
            }
            _ => self.streams.get(&handle).copied().ok_or(Code::INVALID_HANDLE),
        }
    }
}

extern "C" fn create(stream: Out<StreamHandle>, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.current()?;
    require(flags & !NON_BLOCKING == 0)?;
    let handle = StreamHandle(driver.new_handle());
    stream.set(handle)?;
    driver.streams.insert(handle, Stream { context, flags });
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

extern "C" fn destroy(stream: StreamHandle) -> Status {
    Driver::lock()?.streams.remove(&stream).map(drop).ok_or(Code::INVALID_HANDLE)
}

extern "C" fn wait(stream: StreamHandle) -> Status {
    Driver::lock()?.stream(stream).map(drop)
}

extern "C" fn get_context(stream: StreamHandle, context: Out<ContextHandle>) -> Status {
    Ok(context.set(Driver::lock()?.stream(stream)?.context)?)
}

extern "C" fn get_flags(stream: StreamHandle, flags: Out<u32>) -> Status {
    Ok(flags.set(Driver::lock()?.stream(stream)?.flags)?)
}

extern "C" fn is_capturing(stream: StreamHandle, capturing: Out<i32>) -> Status {
    wait(stream)?;
    Ok(capturing.set(0)?)
}

extern "C" fn add_callback(
    stream: StreamHandle,
    callback: Option<extern "C" fn(StreamHandle, Status, *mut c_void)>,
    data: *mut c_void,
    flags: u32,
) -> Status {
    wait(stream)?;
    require(flags == 0)?;
    callback.map(|callback| callback(stream, Ok(()), data)).ok_or(Code::INVALID_VALUE)
}

extern "C" fn launch_on_host(
    stream: StreamHandle,
    function: Option<extern "C" fn(*mut c_void)>,
    data: *mut c_void,
) -> Status {
    wait(stream)?;
    function.map(|function| function(data)).ok_or(Code::INVALID_VALUE)
}
