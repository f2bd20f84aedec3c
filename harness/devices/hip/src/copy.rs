//! Copies and fills, which HSA does when their stream gets to them. The runtime is not locked while bytes move.

use rankle_device_model::ffi::export;
use rankle_device_model::{Completion, Error, Residence};

use crate::hsa::{Outcome, hsa_amd_memory_fill, hsa_memory_copy};
use crate::objects::{Kind, Ordinal};
use crate::runtime::{Runtime, with_runtime};
use crate::status::{Code, Status, require};
use crate::stream::{NULL, PER_THREAD, with_stream};

export! {
    copy as hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD,
    copy_on as hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync,
    copy_directed::<NULL> as hipMemcpy,
    copy_directed::<PER_THREAD> as hipMemcpy_spt,
    copy_directed_on::<NULL> as hipMemcpyAsync,
    copy_directed_on::<PER_THREAD> as hipMemcpyAsync_spt,
    copy_and_wait as hipMemcpyWithStream,
    copy_rows::<NULL> as hipMemcpy2D,
    copy_rows::<PER_THREAD> as hipMemcpy2D_spt,
    copy_rows_on::<NULL> as hipMemcpy2DAsync,
    copy_rows_on::<PER_THREAD> as hipMemcpy2DAsync_spt,
    copy_peer as hipMemcpyPeer,
    copy_peer_on as hipMemcpyPeerAsync,
    fill::<1, NULL> as hipMemset hipMemsetD8,
    fill::<1, PER_THREAD> as hipMemset_spt,
    fill::<2, NULL> as hipMemsetD16,
    fill::<4, NULL> as hipMemsetD32,
    fill_on::<1, NULL> as hipMemsetAsync hipMemsetD8Async,
    fill_on::<1, PER_THREAD> as hipMemsetAsync_spt,
    fill_on::<2, NULL> as hipMemsetD16Async,
    fill_on::<4, NULL> as hipMemsetD32Async,
}

const INFERRED: u32 = 4;
const WITHOUT_COMPUTE_UNITS: u32 = 1024;

/// The stream of a call, what the null handle means to it, and whether it has `Async` in its name.
#[derive(Clone, Copy)]
struct Call {
    stream: usize,
    default: usize,
    is_async: bool,
}

impl Call {
    fn plain(stream: usize) -> Self {
        Self { stream, default: NULL, is_async: false }
    }

    fn on(stream: usize, default: usize) -> Self {
        Self { stream, default, is_async: true }
    }
}

/// The start of the first row, and the distance between rows.
type Rows = (usize, usize);

/// Checks that `count` rows of `width` bytes lie within their allocation, if they begin in one.
fn residence((start, pitch): Rows, width: usize, count: usize) -> Status<Residence> {
    let allocation = Runtime::lock()?.find(start);
    let end = (count - 1).saturating_mul(pitch).saturating_add(start).checked_add(width);
    let limit = allocation.map_or(usize::MAX, |it| it.start + it.bytes);
    require(start != 0 && width <= pitch && end.is_some_and(|end| end <= limit))?;
    Ok(match allocation.map(|it| it.kind) {
        None => Residence::Pageable,
        Some(Kind::Pinned | Kind::Registered) => Residence::Pinned,
        Some(Kind::Managed | Kind::ManagedVariable) => Residence::Managed,
        Some(Kind::Device | Kind::Imported | Kind::Module) => Residence::Device,
    })
}

/// The ranges have been checked, so only a bad pointer to host memory is left to fail.
fn moved(outcome: Outcome) -> Result<(), Error> {
    outcome.status().map_err(|_| Error::InvalidAddress)
}

/// The addresses tell where the memory is, so the direction only has to be one that exists.
fn copy_rows_by(call: Call, to: Rows, from: Rows, width: usize, count: usize, direction: u32) -> Status {
    with_stream(call.stream, call.default, |queue, stream| {
        if !matches!(direction, 0..=INFERRED | WITHOUT_COMPUTE_UNITS) {
            return Err(Code::InvalidMemcpyDirection);
        }
        if width == 0 || count == 0 {
            return Ok(());
        }
        let completion = match (residence(to, width, count)?, residence(from, width, count)?) {
            // Unlike CUDA, HIP stages nothing.
            (_, Residence::Pageable) => Completion::Synchronous,
            (to, from) => Completion::of(to, from, call.is_async),
        };
        // SAFETY: the caller vouches for its host memory, and freeing HIP's waits for the copy.
        let copy_row = move |row| unsafe { hsa_memory_copy(to.0 + row * to.1, from.0 + row * from.1, width) };
        queue.transfer(stream, completion, move || (0..count).map(copy_row).try_for_each(moved))
    })
}

fn copy_by(call: Call, to: usize, from: usize, bytes: usize, direction: u32) -> Status {
    copy_rows_by(call, (to, bytes), (from, bytes), bytes, 1, direction)
}

/// A narrow `value` arrives in the low bytes of its register.
fn fill_by<const WIDTH: usize>(call: Call, start: usize, value: u32, count: usize) -> Status {
    with_stream(call.stream, call.default, |queue, stream| {
        let bytes = count.saturating_mul(WIDTH);
        if bytes == 0 {
            return Ok(());
        }
        let to = residence((start, bytes), bytes, 1)?;
        require(to != Residence::Pageable && start.is_multiple_of(WIDTH))?;
        let word = std::array::from_fn(|index| value.to_le_bytes()[index % WIDTH]);
        queue.transfer(stream, Completion::of_fill(to, u32::from_ne_bytes(word), call.is_async), move || {
            fill_now(start, bytes, word)
        })
    })
}

/// HSA fills only whole, aligned words, so the ends are copied.
fn fill_now(start: usize, bytes: usize, word: [u8; 4]) -> Result<(), Error> {
    let head = bytes.min(start.next_multiple_of(word.len()) - start);
    let (words, tail) = ((bytes - head) / word.len(), (bytes - head) % word.len());
    for (to, bytes) in
        [(start, head), (start + bytes - tail, tail)].into_iter().filter(|(_, bytes)| *bytes > 0)
    {
        // SAFETY: the destination is in an allocation, and less than a word is read.
        moved(unsafe { hsa_memory_copy(to, word.as_ptr() as usize, bytes) })?;
    }
    if words == 0 {
        Ok(())
    } else {
        moved(hsa_amd_memory_fill(start + head, u32::from_ne_bytes(word), words))
    }
}

fn require_devices(devices: [Ordinal; 2]) -> Status {
    with_runtime(|runtime| devices.into_iter().try_for_each(|device| runtime.device(device).map(drop)))
}

extern "C" fn copy(to: usize, from: usize, bytes: usize) -> Status {
    copy_directed::<NULL>(to, from, bytes, INFERRED)
}

extern "C" fn copy_on(to: usize, from: usize, bytes: usize, stream: usize) -> Status {
    copy_directed_on::<NULL>(to, from, bytes, INFERRED, stream)
}

pub extern "C" fn copy_directed<const DEFAULT: usize>(
    to: usize,
    from: usize,
    bytes: usize,
    direction: u32,
) -> Status {
    copy_by(Call::plain(DEFAULT), to, from, bytes, direction)
}

pub extern "C" fn copy_directed_on<const DEFAULT: usize>(
    to: usize,
    from: usize,
    bytes: usize,
    direction: u32,
    stream: usize,
) -> Status {
    copy_by(Call::on(stream, DEFAULT), to, from, bytes, direction)
}

extern "C" fn copy_and_wait(to: usize, from: usize, bytes: usize, direction: u32, stream: usize) -> Status {
    copy_by(Call::plain(stream), to, from, bytes, direction)?;
    with_stream(stream, NULL, |queue, stream| Ok(queue.wait(&queue.stream_fence(stream))?))
}

extern "C" fn copy_rows<const DEFAULT: usize>(
    to: usize,
    to_pitch: usize,
    from: usize,
    from_pitch: usize,
    width: usize,
    rows: usize,
    direction: u32,
) -> Status {
    copy_rows_by(Call::plain(DEFAULT), (to, to_pitch), (from, from_pitch), width, rows, direction)
}

extern "C" fn copy_rows_on<const DEFAULT: usize>(
    to: usize,
    to_pitch: usize,
    from: usize,
    from_pitch: usize,
    width: usize,
    rows: usize,
    direction: u32,
    stream: usize,
) -> Status {
    copy_rows_by(Call::on(stream, DEFAULT), (to, to_pitch), (from, from_pitch), width, rows, direction)
}

extern "C" fn copy_peer(
    to: usize,
    to_device: Ordinal,
    from: usize,
    from_device: Ordinal,
    bytes: usize,
) -> Status {
    require_devices([to_device, from_device])?;
    copy(to, from, bytes)
}

extern "C" fn copy_peer_on(
    to: usize,
    to_device: Ordinal,
    from: usize,
    from_device: Ordinal,
    bytes: usize,
    stream: usize,
) -> Status {
    require_devices([to_device, from_device])?;
    copy_on(to, from, bytes, stream)
}

extern "C" fn fill<const WIDTH: usize, const DEFAULT: usize>(
    start: usize,
    value: u32,
    count: usize,
) -> Status {
    fill_by::<WIDTH>(Call::plain(DEFAULT), start, value, count)
}

extern "C" fn fill_on<const WIDTH: usize, const DEFAULT: usize>(
    start: usize,
    value: u32,
    count: usize,
    stream: usize,
) -> Status {
    fill_by::<WIDTH>(Call::on(stream, DEFAULT), start, value, count)
}
