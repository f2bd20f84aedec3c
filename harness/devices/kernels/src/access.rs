//! Loads and stores of memory that other processes use at the same time.
//!
//! A GPU moves a lane's 16 bytes as one, and a warp's 128. Protocols rely on that to send data and its flag
//! together, with the flag last: NCCL's LL in each 8 bytes, and LL128 in each 128. A CPU moves 8 bytes as one. So
//! stores go from low addresses to high ones and each releases, while loads go from high to low and each acquires:
//! whoever sees a flag then sees all that lies before it. An interpreter must take a warp's lanes in the same orders.
//! On x86-64 that costs nothing, and on aarch64 it takes `stlr` and `ldar`.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// The most that one lane moves at once, in words of 8 bytes.
pub type Words = [u64; 4];

/// Evaluates `$body` with `$cell` bound to the atomic integer of `$bytes` bytes at `$place`.
macro_rules! with_atomic {
    ($place:expr, $bytes:expr, |$cell:ident| $body:expr) => {
        match $bytes {
            1 => with_atomic!(@ AtomicU8, $place, $cell, $body),
            2 => with_atomic!(@ AtomicU16, $place, $cell, $body),
            4 => with_atomic!(@ AtomicU32, $place, $cell, $body),
            _ => with_atomic!(@ AtomicU64, $place, $cell, $body),
        }
    };
    (@ $atomic:ident, $place:expr, $cell:ident, $body:expr) => {{
        // SAFETY: the callers of this module's functions vouch for the place.
        let $cell = unsafe { $atomic::from_ptr($place.cast()) };
        $body
    }};
}

/// Loads `bytes`, which is a power of two up to 32.
///
/// # Safety
/// `place` must be valid for them, and a multiple of `bytes` or of 8.
#[inline(always)]
pub unsafe fn load(place: *mut u8, bytes: usize) -> Words {
    let mut words = Words::default();
    for index in (0..bytes.div_ceil(8)).rev() {
        words[index] = with_atomic!(place.wrapping_add(8 * index), bytes, |cell| cell.load(Acquire) as _);
    }
    words
}

/// Stores the first `bytes` of `words`.
///
/// # Safety
/// As for [`load`].
#[inline(always)]
pub unsafe fn store(place: *mut u8, bytes: usize, words: Words) {
    for (index, &word) in words[..bytes.div_ceil(8)].iter().enumerate() {
        with_atomic!(place.wrapping_add(8 * index), bytes, |cell| cell.store(word as _, Release));
    }
}

/// Atomically replaces an integer of up to 8 `bytes`, and returns the old one.
///
/// # Safety
/// As for [`load`].
pub unsafe fn update(place: *mut u8, bytes: usize, new: &dyn Fn(u64) -> u64) -> u64 {
    with_atomic!(place, bytes, |cell| {
        let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(new(old as _) as _));
        old as _
    })
}
