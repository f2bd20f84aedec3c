//! Streams. None ever has work left.

use rankle_device_model::ffi::{Out, export};

use crate::objects::Stream;
use crate::runtime::{Runtime, current, with_runtime};
use crate::status::{Code, Status, recorded, require};

export! {
    create as hipStreamCreate,
    create_with_flags as hipStreamCreateWithFlags hipStreamCreateWithPriority,
    destroy as hipStreamDestroy,
    synchronize as hipStreamSynchronize hipStreamSynchronize_spt hipStreamQuery hipStreamQuery_spt,
    flags as hipStreamGetFlags hipStreamGetFlags_spt,
    priority as hipStreamGetPriority hipStreamGetPriority_spt,
    priority_range as hipDeviceGetStreamPriorityRange,
    is_capturing as hipStreamIsCapturing hipStreamIsCapturing_spt,
    add_callback as hipStreamAddCallback hipStreamAddCallback_spt,
    call_on_host as hipLaunchHostFunc hipLaunchHostFunc_spt,
}

pub const DEFAULT: usize = 0;
const PER_THREAD: usize = 2;
const NON_BLOCKING: u32 = 1;

impl Runtime {
    pub fn stream(&self, handle: usize) -> Status<Stream> {
        match handle {
            DEFAULT..=PER_THREAD => Ok(Stream { device: current(), flags: 0 }),
            _ => self.streams.get(&handle).copied().ok_or(Code::InvalidHandle),
        }
    }
}

extern "C" fn create(result: Out<usize>) -> Status {
    create_with_flags(result, 0)
}

extern "C" fn create_with_flags(result: Out<usize>, flags: u32) -> Status {
    with_runtime(|runtime| {
        require(flags & !NON_BLOCKING == 0)?;
        let handle = runtime.new_handle();
        result.set(handle)?;
        runtime.streams.insert(handle, Stream { device: current(), flags });
        Ok(())
    })
}

extern "C" fn destroy(stream: usize) -> Status {
    with_runtime(|runtime| runtime.streams.remove(&stream).map(drop).ok_or(Code::InvalidHandle))
}

extern "C" fn synchronize(stream: usize) -> Status {
    with_runtime(|runtime| runtime.stream(stream).map(drop))
}

extern "C" fn flags(stream: usize, flags: Out<u32>) -> Status {
    with_runtime(|runtime| Ok(flags.set(runtime.stream(stream)?.flags)?))
}

/// There is one priority, and any other is clamped to it.
extern "C" fn priority(stream: usize, priority: Out<i32>) -> Status {
    with_runtime(|runtime| runtime.stream(stream).and_then(|_| Ok(priority.set(0)?)))
}

extern "C" fn priority_range(least: Out<i32>, greatest: Out<i32>) -> Status {
    least.set_if_wanted(0);
    greatest.set_if_wanted(0);
    synchronize(DEFAULT)
}

/// A capture cannot begin.
extern "C" fn is_capturing(stream: usize, status: Out<u32>) -> Status {
    with_runtime(|runtime| runtime.stream(stream).and_then(|_| Ok(status.set(0)?)))
}

extern "C" fn add_callback(
    stream: usize,
    callback: Option<extern "C" fn(usize, Status, usize)>,
    data: usize,
    flags: u32,
) -> Status {
    synchronize(stream)?;
    recorded(|| {
        callback.filter(|_| flags == 0).ok_or(Code::InvalidValue)?(stream, Ok(()), data);
        Ok(())
    })
}

extern "C" fn call_on_host(stream: usize, function: Option<extern "C" fn(usize)>, data: usize) -> Status {
    synchronize(stream)?;
    recorded(|| {
        function.ok_or(Code::InvalidValue)?(data);
        Ok(())
    })
}
