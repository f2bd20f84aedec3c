//! A queue's ring of packets, and the words that a GPU shares with the program.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use rankle_device_model::{KernelFaultKind, Mapped};
use rankle_kernels::{Direction, Fault};

use crate::abi::{BAD_ADDRESS, INVALID, Result};
use crate::memory::Gpu;

/// The size of the largest packet.
const SMALLEST_RING: usize = 64;

/// Memory that a GPU and the program use at the same time.
pub struct Shared {
    mapped: Mapped,
    bytes: usize,
}

impl Shared {
    /// Maps some words. They must be aligned to their size, or to 8 bytes.
    pub fn new(gpu: &Gpu, address: usize, bytes: usize, direction: Direction) -> Result<Self, Fault> {
        if !address.is_multiple_of(bytes.min(8)) {
            return Err(Fault::new(KernelFaultKind::Misaligned, format!("used {bytes} B at {address:#x}")));
        }
        Ok(Self { mapped: gpu.map(address, bytes, direction)?, bytes })
    }

    pub fn u32(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: the word is aligned and mapped.
        unsafe { AtomicU32::from_ptr(self.word(offset)) }
    }

    pub fn u64(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the word is aligned and mapped.
        unsafe { AtomicU64::from_ptr(self.word(offset)) }
    }

    fn word<T>(&self, offset: usize) -> *mut T {
        assert!(offset.is_multiple_of(size_of::<T>()) && offset + size_of::<T>() <= self.bytes);
        (self.mapped.start() + offset) as *mut T
    }
}

/// Where a queue is in its GPU's memory.
pub struct Layout {
    pub ring: usize,
    pub bytes: usize,
    pub read_pointer: usize,
    pub write_pointer: usize,
}

/// The two pointers only rise. They count packets in an AQL queue, and bytes in an SDMA queue.
pub struct Ring {
    address: usize,
    packets: Shared,
    read_pointer: Shared,
    write_pointer: Shared,
}

impl Ring {
    pub fn new(gpu: &Gpu, layout: Layout) -> Result<Self> {
        if !layout.bytes.is_power_of_two() || layout.bytes < SMALLEST_RING {
            return Err(INVALID);
        }
        let map =
            |address, bytes| Shared::new(gpu, address, bytes, Direction::Write).map_err(|_| BAD_ADDRESS);
        Ok(Self {
            address: layout.ring,
            packets: map(layout.ring, layout.bytes)?,
            read_pointer: map(layout.read_pointer, 8)?,
            write_pointer: map(layout.write_pointer, 8)?,
        })
    }

    /// The word at a count of bytes, which wraps around.
    pub fn word(&self, position: u64) -> &AtomicU32 {
        self.packets.u32(position as usize % self.packets.bytes)
    }

    /// The words from a count of bytes on.
    pub fn words<const N: usize>(&self, position: u64) -> Packet<N> {
        Packet(std::array::from_fn(|index| self.word(position + 4 * index as u64).load(SeqCst)))
    }

    /// The GPU's address of a count of bytes.
    pub fn address(&self, position: u64) -> u64 {
        (self.address + position as usize % self.packets.bytes) as u64
    }

    pub fn write_pointer(&self) -> u64 {
        self.write_pointer.u64(0).load(SeqCst)
    }

    pub fn set_read_pointer(&self, value: u64) {
        self.read_pointer.u64(0).store(value, SeqCst);
    }
}

/// A copy of a packet's words.
#[derive(Clone, Copy)]
pub struct Packet<const N: usize>(pub [u32; N]);

impl<const N: usize> Packet<N> {
    /// The 64 bits that begin at a word.
    pub fn long(&self, word: usize) -> u64 {
        u64::from(self.0[word + 1]) << 32 | u64::from(self.0[word])
    }

    pub fn address(&self, word: usize) -> usize {
        self.long(word) as usize
    }

    /// `count` bits of a word, from bit `first` on.
    pub fn bits(&self, word: usize, first: u32, count: u32) -> usize {
        self.0[word] as usize >> first & ((1 << count) - 1)
    }
}
