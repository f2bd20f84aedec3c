//! Copies and fills. The driver is not locked while bytes move.

use rankle_device_model::Span;
use rankle_device_model::ffi::export;

use super::status::{Code, Status, require};
use super::stream::{self, Stream};
use crate::driver::Driver;

export! {
    copy as aclrtMemcpy,
    copy_on as aclrtMemcpyAsync,
    fill as aclrtMemset,
    fill_on as aclrtMemsetAsync,
}

const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const INFERRED: i32 = 4;

impl Driver {
    /// Fails unless the driver knows `address`. A freed device pointer would otherwise be taken for host memory.
    fn require_known(&self, address: usize) -> Status {
        let is_known = self.mappings.is_reserved(address) || self.memory.find(address).is_some();
        is_known.then_some(()).ok_or(Code::DRIVER_INTERNAL)
    }

    /// Splits ranges of equal size at every point where one of them crosses from one mapping into the next.
    fn pieces<const N: usize>(&self, starts: [usize; N], bytes: usize) -> Status<Vec<Vec<Span>>> {
        require(starts.iter().all(|&start| start != 0 && start.checked_add(bytes).is_some()))?;
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < bytes {
            let places = starts.map(|start| start + done);
            let length =
                places.iter().filter_map(|&at| self.mappings.rest_of(at)).fold(bytes - done, usize::min);
            for (&start, &at) in starts.iter().zip(&places) {
                if self.mappings.is_reserved(start) && !self.mappings.is_reserved(at) {
                    return Err(Code::DRIVER_INTERNAL);
                }
            }
            pieces.push(places.iter().map(|&at| self.span(at, length)).collect::<Result<_, _>>()?);
            done += length;
        }
        Ok(pieces)
    }
}

/// `capacity` is only what the caller claims to have at `to`, and libraries overstate it.
extern "C" fn copy(to: usize, capacity: usize, from: usize, bytes: usize, kind: i32) -> Status {
    let driver = Driver::lock()?;
    require(bytes <= capacity && (0..=INFERRED).contains(&kind))?;
    driver.current()?;
    if bytes == 0 {
        return Ok(());
    }
    let pieces = driver.pieces([to, from], bytes)?;
    if kind == HOST_TO_DEVICE || kind == DEVICE_TO_DEVICE {
        driver.require_known(to)?;
    }
    if kind == DEVICE_TO_HOST || kind == DEVICE_TO_DEVICE {
        driver.require_known(from)?;
    }
    drop(driver);
    // SAFETY: the caller vouches for its host memory.
    Ok(pieces.iter().try_for_each(|ends| unsafe { ends[0].copy_from(&ends[1]) })?)
}

extern "C" fn copy_on(
    to: usize,
    capacity: usize,
    from: usize,
    bytes: usize,
    kind: i32,
    on: Stream,
) -> Status {
    stream::wait(on)?;
    copy(to, capacity, from, bytes, kind)
}

extern "C" fn fill(start: usize, capacity: usize, value: i32, bytes: usize) -> Status {
    let driver = Driver::lock()?;
    require(bytes <= capacity)?;
    driver.current()?;
    let pieces = driver.pieces([start], bytes)?;
    driver.require_known(start)?;
    drop(driver);
    // SAFETY: the memory is the driver's.
    Ok(pieces.iter().flatten().try_for_each(|piece| unsafe { piece.fill(&[value as u8]) })?)
}

extern "C" fn fill_on(start: usize, capacity: usize, value: i32, bytes: usize, on: Stream) -> Status {
    stream::wait(on)?;
    fill(start, capacity, value, bytes)
}
