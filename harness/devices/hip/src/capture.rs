//! Questions about the capture of graphs. One cannot begin, so no stream is ever captured.

use std::cell::Cell;

use rankle_device_model::ffi::{Out, export};

use crate::status::{Status, recorded, require};
use crate::stream::{NULL, with_stream};

export! {
    status as hipStreamIsCapturing hipStreamIsCapturing_spt,
    status as hipStreamGetCaptureInfo hipStreamGetCaptureInfo_spt,
    status as hipStreamGetCaptureInfo_v2 hipStreamGetCaptureInfo_v2_spt,
    exchange_mode as hipThreadExchangeStreamCaptureMode,
}

/// The further results are given only for a stream that is being captured.
extern "C" fn status(stream: usize, status: Out<u32>) -> Status {
    const NONE: u32 = 0;
    with_stream(stream, NULL, |_, _| Ok(status.set(NONE)?))
}

extern "C" fn exchange_mode(mode: Out<u32>) -> Status {
    const GLOBAL: u32 = 0;
    const RELAXED: u32 = 2;
    thread_local! {
        static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
    }
    recorded(|| {
        let wanted = mode.input().get()?;
        require(wanted <= RELAXED)?;
        Ok(mode.set(MODE.replace(wanted))?)
    })
}
