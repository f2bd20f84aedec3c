//! Copies and fills. The runtime is not locked while bytes move.

use rankle_device_model::ffi::export;

use crate::hsa::{hsa_amd_memory_fill, hsa_memory_copy};
use crate::objects::Ordinal;
use crate::runtime::{Runtime, with_runtime};
use crate::status::{Code, Status, recorded, require};
use crate::stream::DEFAULT;

export! {
    copy as hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD,
    copy_on as hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync,
    copy_directed as hipMemcpy hipMemcpy_spt,
    copy_directed_on as hipMemcpyAsync hipMemcpyAsync_spt hipMemcpyWithStream,
    copy_rows as hipMemcpy2D hipMemcpy2D_spt,
    copy_rows_on as hipMemcpy2DAsync hipMemcpy2DAsync_spt,
    copy_peer as hipMemcpyPeer,
    copy_peer_on as hipMemcpyPeerAsync,
    fill::<1> as hipMemset hipMemset_spt hipMemsetD8,
    fill::<2> as hipMemsetD16,
    fill::<4> as hipMemsetD32,
    fill_on::<1> as hipMemsetAsync hipMemsetAsync_spt hipMemsetD8Async,
    fill_on::<2> as hipMemsetD16Async,
    fill_on::<4> as hipMemsetD32Async,
}

extern "C" fn copy(to: usize, from: usize, bytes: usize) -> Status {
    copy_on(to, from, bytes, DEFAULT)
}

extern "C" fn copy_on(to: usize, from: usize, bytes: usize, stream: usize) -> Status {
    recorded(|| {
        Runtime::lock()?.stream(stream)?;
        // SAFETY: the caller vouches for its host memory.
        if bytes == 0 { Ok(()) } else { unsafe { hsa_memory_copy(to, from, bytes) }.status() }
    })
}

extern "C" fn copy_directed(to: usize, from: usize, bytes: usize, direction: u32) -> Status {
    copy_directed_on(to, from, bytes, direction, DEFAULT)
}

/// The addresses tell where the memory is, so the direction only has to be one that exists.
extern "C" fn copy_directed_on(
    to: usize,
    from: usize,
    bytes: usize,
    direction: u32,
    stream: usize,
) -> Status {
    const INFERRED: u32 = 4;
    const WITHOUT_COMPUTE_UNITS: u32 = 1024;
    match direction {
        ..=INFERRED | WITHOUT_COMPUTE_UNITS => copy_on(to, from, bytes, stream),
        _ => recorded(|| Err(Code::InvalidMemcpyDirection)),
    }
}

extern "C" fn copy_rows(
    to: usize,
    to_pitch: usize,
    from: usize,
    from_pitch: usize,
    width: usize,
    rows: usize,
    direction: u32,
) -> Status {
    copy_rows_on(to, to_pitch, from, from_pitch, width, rows, direction, DEFAULT)
}

extern "C" fn copy_rows_on(
    to: usize,
    to_pitch: usize,
    from: usize,
    from_pitch: usize,
    width: usize,
    rows: usize,
    direction: u32,
    stream: usize,
) -> Status {
    with_runtime(|runtime| {
        // A row past the end of a buffer would be taken for host memory.
        let fits = |start: usize, pitch: usize| {
            let last_row = rows.saturating_sub(1).saturating_mul(pitch).saturating_add(start);
            let limit = runtime.find(start).map_or(usize::MAX, |it| it.start + it.bytes);
            width <= pitch && last_row.checked_add(width).is_some_and(|end| end <= limit)
        };
        require(fits(to, to_pitch) && fits(from, from_pitch))
    })?;
    (0..rows).try_for_each(|row| {
        copy_directed_on(to + row * to_pitch, from + row * from_pitch, width, direction, stream)
    })
}

extern "C" fn copy_peer(
    to: usize,
    to_device: Ordinal,
    from: usize,
    from_device: Ordinal,
    bytes: usize,
) -> Status {
    copy_peer_on(to, to_device, from, from_device, bytes, DEFAULT)
}

extern "C" fn copy_peer_on(
    to: usize,
    to_device: Ordinal,
    from: usize,
    from_device: Ordinal,
    bytes: usize,
    stream: usize,
) -> Status {
    with_runtime(|runtime| runtime.device(to_device).and(runtime.device(from_device)).map(drop))?;
    copy_on(to, from, bytes, stream)
}

extern "C" fn fill<const WIDTH: usize>(start: usize, value: u32, count: usize) -> Status {
    fill_on::<WIDTH>(start, value, count, DEFAULT)
}

/// A narrow `value` arrives in the low bytes of its register.
extern "C" fn fill_on<const WIDTH: usize>(start: usize, value: u32, count: usize, stream: usize) -> Status {
    const WORD: usize = size_of::<u32>();
    recorded(|| {
        let (runtime, bytes) = (Runtime::lock()?, count.saturating_mul(WIDTH));
        runtime.stream(stream)?;
        if bytes == 0 {
            return Ok(());
        }
        let room = runtime.find(start).map_or(0, |it| it.start + it.bytes - start);
        drop(runtime);
        require(bytes <= room && start.is_multiple_of(WIDTH))?;

        // HSA fills only whole, aligned words.
        let word: [u8; WORD] = std::array::from_fn(|index| value.to_le_bytes()[index % WIDTH]);
        let head = bytes.min(start.next_multiple_of(WORD) - start);
        let (words, tail) = ((bytes - head) / WORD, (bytes - head) % WORD);
        copy(start, word.as_ptr() as usize, head)?;
        if words > 0 {
            hsa_amd_memory_fill(start + head, u32::from_ne_bytes(word), words).status()?;
        }
        copy(start + bytes - tail, word.as_ptr() as usize, tail)
    })
}
