//! Asking whether a stream is being captured into a graph. None ever is, since `cuStreamBeginCapture` is refused.

use std::cell::Cell;

use rankle_device_model::ffi::{Out, export};

use crate::driver::Driver;
use crate::objects::StreamHandle;
use crate::status::{Status, require};

export! {
    exchange_mode as cuThreadExchangeStreamCaptureMode,
    // Their other results are defined only during a capture.
    status as cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3,
    status as cuStreamGetCaptureInfo_ptsz cuStreamGetCaptureInfo_v2_ptsz cuStreamGetCaptureInfo_v3_ptsz,
}

const NOT_CAPTURING: i32 = 0;
const GLOBAL_MODE: i32 = 0;
const RELAXED_MODE: i32 = 2;

thread_local! {
    static MODE: Cell<i32> = const { Cell::new(GLOBAL_MODE) };
}

extern "C" fn exchange_mode(mode: Out<i32>) -> Status {
    let wanted = mode.input().get()?;
    require((GLOBAL_MODE..=RELAXED_MODE).contains(&wanted))?;
    Ok(mode.set(MODE.replace(wanted))?)
}

extern "C" fn status(stream: StreamHandle, status: Out<i32>) -> Status {
    Driver::lock()?.stream(stream)?;
    Ok(status.set(NOT_CAPTURING)?)
}
