//! Copies and fills. The driver is not locked while bytes move.

use rankle_device_model::Span;
use rankle_device_model::ffi::export;

use crate::driver::Driver;
use crate::objects::{ContextHandle, StreamHandle};
use crate::status::{Status, require};

export! {
    copy::<ANY, ANY> as cuMemcpy cuMemcpy_ptds,
    copy::<KNOWN, ANY> as cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds,
    copy::<ANY, KNOWN> as cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds,
    copy::<KNOWN, KNOWN> as cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds,
    copy_on::<ANY, ANY> as cuMemcpyAsync cuMemcpyAsync_ptsz,
    copy_on::<KNOWN, ANY> as cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz,
    copy_on::<ANY, KNOWN> as cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz,
    copy_on::<KNOWN, KNOWN> as cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz,
    copy_peer as cuMemcpyPeer cuMemcpyPeer_ptds,
    copy_peer_on as cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz,
    fill::<1> as cuMemsetD8_v2 cuMemsetD8_v2_ptds,
    fill::<2> as cuMemsetD16_v2 cuMemsetD16_v2_ptds,
    fill::<4> as cuMemsetD32_v2 cuMemsetD32_v2_ptds,
    fill_on::<1> as cuMemsetD8Async cuMemsetD8Async_ptsz,
    fill_on::<2> as cuMemsetD16Async cuMemsetD16Async_ptsz,
    fill_on::<4> as cuMemsetD32Async cuMemsetD32Async_ptsz,
}

/// A source or destination that must be memory that the driver knows.
const KNOWN: bool = true;
/// A source or destination that may also be plain host memory.
const ANY: bool = false;

impl Driver {
    fn span(&self, address: usize, bytes: usize, must_be_known: bool) -> Status<Span> {
        require(!must_be_known || self.memory.find(address).is_some())?;
        Ok(self.memory.span(address, bytes)?)
    }
}

extern "C" fn copy<const TO: bool, const FROM: bool>(to: usize, from: usize, bytes: usize) -> Status {
    copy_on::<TO, FROM>(to, from, bytes, StreamHandle::DEFAULT)
}

extern "C" fn copy_on<const TO: bool, const FROM: bool>(
    to: usize,
    from: usize,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream)?;
    if bytes == 0 {
        return Ok(());
    }
    let (to, from) = (driver.span(to, bytes, TO)?, driver.span(from, bytes, FROM)?);
    drop(driver);
    // SAFETY: the caller vouches for its host memory.
    Ok(unsafe { to.copy_from(&from) }?)
}

extern "C" fn copy_peer(to: usize, _: ContextHandle, from: usize, _: ContextHandle, bytes: usize) -> Status {
    copy::<KNOWN, KNOWN>(to, from, bytes)
}

extern "C" fn copy_peer_on(
    to: usize,
    _: ContextHandle,
    from: usize,
    _: ContextHandle,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    copy_on::<KNOWN, KNOWN>(to, from, bytes, stream)
}

extern "C" fn fill<const WIDTH: usize>(start: usize, value: u32, count: usize) -> Status {
    fill_on::<WIDTH>(start, value, count, StreamHandle::DEFAULT)
}

/// A narrow `value` arrives in the low bytes of its register.
extern "C" fn fill_on<const WIDTH: usize>(
    start: usize,
    value: u32,
    count: usize,
    stream: StreamHandle,
) -> Status {
    let mut driver = Driver::lock()?;
    driver.stream(stream)?;
    if count == 0 {
        return Ok(());
    }
    require(start.is_multiple_of(WIDTH))?;
    let span = driver.span(start, count.saturating_mul(WIDTH), KNOWN)?;
    drop(driver);
    // SAFETY: the caller vouches for its host memory.
    Ok(unsafe { span.fill(&value.to_le_bytes()[..WIDTH]) }?)
}
