//! Copies and fills. The driver is not locked while bytes move.

use rankle_device_model::ffi::export;
use rankle_device_model::{Completion, Kind, Residence, Span, Transfer};

use crate::driver::Driver;
use crate::objects::{ContextHandle, LEGACY, PER_THREAD, StreamHandle};
use crate::status::{Status, require};

export! {
    copy::<ANY, ANY, LEGACY> as cuMemcpy,
    copy::<KNOWN, ANY, LEGACY> as cuMemcpyHtoD_v2,
    copy::<ANY, KNOWN, LEGACY> as cuMemcpyDtoH_v2,
    copy::<KNOWN, KNOWN, LEGACY> as cuMemcpyDtoD_v2,
    copy_on::<ANY, ANY, LEGACY> as cuMemcpyAsync,
    copy_on::<KNOWN, ANY, LEGACY> as cuMemcpyHtoDAsync_v2,
    copy_on::<ANY, KNOWN, LEGACY> as cuMemcpyDtoHAsync_v2,
    copy_on::<KNOWN, KNOWN, LEGACY> as cuMemcpyDtoDAsync_v2,
    copy_peer::<LEGACY> as cuMemcpyPeer,
    copy_peer_on::<LEGACY> as cuMemcpyPeerAsync,
    fill::<1, LEGACY> as cuMemsetD8_v2,
    fill::<2, LEGACY> as cuMemsetD16_v2,
    fill::<4, LEGACY> as cuMemsetD32_v2,
    fill_on::<1, LEGACY> as cuMemsetD8Async,
    fill_on::<2, LEGACY> as cuMemsetD16Async,
    fill_on::<4, LEGACY> as cuMemsetD32Async,

    copy::<ANY, ANY, PER_THREAD> as cuMemcpy_ptds,
    copy::<KNOWN, ANY, PER_THREAD> as cuMemcpyHtoD_v2_ptds,
    copy::<ANY, KNOWN, PER_THREAD> as cuMemcpyDtoH_v2_ptds,
    copy::<KNOWN, KNOWN, PER_THREAD> as cuMemcpyDtoD_v2_ptds,
    copy_on::<ANY, ANY, PER_THREAD> as cuMemcpyAsync_ptsz,
    copy_on::<KNOWN, ANY, PER_THREAD> as cuMemcpyHtoDAsync_v2_ptsz,
    copy_on::<ANY, KNOWN, PER_THREAD> as cuMemcpyDtoHAsync_v2_ptsz,
    copy_on::<KNOWN, KNOWN, PER_THREAD> as cuMemcpyDtoDAsync_v2_ptsz,
    copy_peer::<PER_THREAD> as cuMemcpyPeer_ptds,
    copy_peer_on::<PER_THREAD> as cuMemcpyPeerAsync_ptsz,
    fill::<1, PER_THREAD> as cuMemsetD8_v2_ptds,
    fill::<2, PER_THREAD> as cuMemsetD16_v2_ptds,
    fill::<4, PER_THREAD> as cuMemsetD32_v2_ptds,
    fill_on::<1, PER_THREAD> as cuMemsetD8Async_ptsz,
    fill_on::<2, PER_THREAD> as cuMemsetD16Async_ptsz,
    fill_on::<4, PER_THREAD> as cuMemsetD32Async_ptsz,
}

/// A source or destination that must be memory that the driver knows.
const KNOWN: bool = true;
/// A source or destination that may also be plain host memory.
const ANY: bool = false;

/// The stream of a call, and whether the call has `Async` in its name.
#[derive(Clone, Copy)]
enum Call {
    Plain(StreamHandle),
    Async(StreamHandle),
}

impl Driver {
    fn operand(&self, address: usize, bytes: usize, must_be_known: bool) -> Status<(Span, Residence)> {
        let residence = match self.memory.find(address).map(|region| region.kind) {
            None => Residence::Pageable,
            Some(Kind::Pinned | Kind::Registered) => Residence::Pinned,
            Some(_) => Residence::Device,
        };
        require(!must_be_known || residence != Residence::Pageable)?;
        Ok((self.memory.span(address, bytes)?, residence))
    }
}

/// Runs the transfer that `check` makes, unless there are no `bytes` to move.
fn transfer(call: Call, bytes: usize, check: impl FnOnce(&Driver) -> Status<Transfer>) -> Status {
    let mut driver = Driver::lock()?;
    let (Call::Plain(stream) | Call::Async(stream)) = call;
    let (queue, stream) = (driver.queue, driver.stream(stream)?);
    if bytes == 0 {
        return Ok(());
    }
    let transfer = check(&driver)?;
    let completion = match transfer.completion(matches!(call, Call::Async(_))) {
        Completion::Prompt if driver.context(stream.context)?.has_sync_memops() => Completion::Synchronous,
        completion => completion,
    };
    drop(driver);
    // SAFETY: the caller vouches for its host memory.
    unsafe { queue.transfer(stream.queued, transfer, completion) }
}

fn copy_by<const TO: bool, const FROM: bool>(call: Call, to: usize, from: usize, bytes: usize) -> Status {
    transfer(call, bytes, |driver| {
        Ok(Transfer::Copy { to: driver.operand(to, bytes, TO)?, from: driver.operand(from, bytes, FROM)? })
    })
}

/// A narrow `value` arrives in the low bytes of its register.
fn fill_by<const WIDTH: usize>(call: Call, start: usize, value: u32, count: usize) -> Status {
    let bytes = count.saturating_mul(WIDTH);
    transfer(call, bytes, |driver| {
        require(start.is_multiple_of(WIDTH))?;
        Ok(Transfer::Fill {
            to: driver.operand(start, bytes, KNOWN)?,
            pattern: value.to_le_bytes()[..WIDTH].into(),
        })
    })
}

extern "C" fn copy<const TO: bool, const FROM: bool, const DEFAULT: usize>(
    to: usize,
    from: usize,
    bytes: usize,
) -> Status {
    copy_by::<TO, FROM>(Call::Plain(StreamHandle(DEFAULT)), to, from, bytes)
}

extern "C" fn copy_on<const TO: bool, const FROM: bool, const DEFAULT: usize>(
    to: usize,
    from: usize,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    copy_by::<TO, FROM>(Call::Async(stream.or(DEFAULT)), to, from, bytes)
}

extern "C" fn copy_peer<const DEFAULT: usize>(
    to: usize,
    _: ContextHandle,
    from: usize,
    _: ContextHandle,
    bytes: usize,
) -> Status {
    copy::<KNOWN, KNOWN, DEFAULT>(to, from, bytes)
}

extern "C" fn copy_peer_on<const DEFAULT: usize>(
    to: usize,
    _: ContextHandle,
    from: usize,
    _: ContextHandle,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    copy_on::<KNOWN, KNOWN, DEFAULT>(to, from, bytes, stream)
}

extern "C" fn fill<const WIDTH: usize, const DEFAULT: usize>(
    start: usize,
    value: u32,
    count: usize,
) -> Status {
    fill_by::<WIDTH>(Call::Plain(StreamHandle(DEFAULT)), start, value, count)
}

extern "C" fn fill_on<const WIDTH: usize, const DEFAULT: usize>(
    start: usize,
    value: u32,
    count: usize,
    stream: StreamHandle,
) -> Status {
    fill_by::<WIDTH>(Call::Async(stream.or(DEFAULT)), start, value, count)
}
