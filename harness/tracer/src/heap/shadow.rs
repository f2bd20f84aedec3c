//! A word for each address at which a block of the heap can start, in tables that nest like the processor's page tables.
//!
//! Only the thread that allocates or frees a block touches its word, so that takes no lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// How many bits of an address choose the word in the root, and in each level of tables below it. Blocks are aligned
/// to 16 bytes, so the last 4 of the 48 bits choose nothing.
const ROOT_BITS: u32 = 11;
const LEVEL_BITS: [u32; 3] = [12, 12, 9];
const ADDRESS_BITS: u32 = 48;

static ROOT: [AtomicU64; 1 << ROOT_BITS] = [const { AtomicU64::new(0) }; 1 << ROOT_BITS];

/// The word for `block`, if one near it has been made.
#[inline(always)]
pub fn find(block: usize) -> Option<&'static AtomicU64> {
    descend(block, |_, _| None)
}

/// The word for `block`. It must be called behind the guard.
pub fn make(block: usize) -> Option<&'static AtomicU64> {
    descend(block, |parent, length| {
        let table = Vec::from_iter(std::iter::repeat_with(|| AtomicU64::new(0)).take(length));
        match parent.compare_exchange(0, table.as_ptr() as u64, AcqRel, Acquire) {
            Ok(_) => Some(table.leak().as_ptr() as u64),
            Err(of_other_thread) => Some(of_other_thread),
        }
    })
}

/// Follows the tables to the word for `block`. Where a table is missing, `add` may make one of the given length.
#[inline(always)]
fn descend(block: usize, add: impl Fn(&AtomicU64, usize) -> Option<u64>) -> Option<&'static AtomicU64> {
    let mut shift = ADDRESS_BITS - ROOT_BITS;
    let mut word = &ROOT[(block >> shift) % ROOT.len()];
    for bits in LEVEL_BITS {
        shift -= bits;
        let table = match word.load(Acquire) {
            0 => add(word, 1 << bits)?,
            table => table,
        };
        // SAFETY: a table of this level has that many words, and is never freed.
        word = unsafe { &*(table as *const AtomicU64).add((block >> shift) % (1 << bits)) };
    }
    Some(word)
}
