//! A copy engine, which runs the packets of gfx9's System DMA one after another.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rankle_device_model::{KernelFault, Progress, Task};
use rankle_kernels::Direction::{Read, Write};
use rankle_kernels::{Fault, Result};

use super::ring::{Packet, Ring, Shared};
use super::signal;
use crate::clock;
use crate::memory::Gpu;

/// What a fault has in place of a kernel's name.
const NAME: &str = "(copy engine)";

/// A long copy or fill is done in pieces of this size, between which other queues get their turns.
const PIECE_BYTES: usize = 2 << 20;

/// The most packets, or rows of a window, in one turn.
const STEPS_PER_TURN: usize = 64;

// The operations, and the forms of a copy and of an atomic operation.
const NOP: usize = 0;
const COPY: usize = 1;
const FENCE: usize = 5;
const TRAP: usize = 6;
const POLL: usize = 8;
const ATOMIC: usize = 10;
const FILL: usize = 11;
const TIMESTAMP: usize = 13;
const LINEAR: usize = 0;
const SUB_WINDOW: usize = 4;
const ADD_64: usize = 47;

/// The longest packet has this many words.
type Words = Packet<13>;

pub struct CopyEngine {
    gpu: Arc<Gpu>,
    ring: Ring,
    /// Where the present packet begins, in bytes.
    position: u64,
    /// How many of its bytes have been copied or filled.
    moved: usize,
}

/// What one step of a packet came to.
enum Step {
    /// The packet is done, and had this many words.
    Done(usize),
    Unfinished,
    Waiting,
}

impl CopyEngine {
    pub fn new(gpu: Arc<Gpu>, ring: Ring) -> Self {
        Self { gpu, ring, position: 0, moved: 0 }
    }

    fn step(&mut self, packet: Words) -> Result<Step> {
        let target = |bytes| Shared::new(&self.gpu, packet.address(1), bytes, Write);
        match (packet.bits(0, 0, 8), packet.bits(0, 8, 8)) {
            (NOP, _) => Ok(Step::Done(1 + packet.bits(0, 16, 14))),
            (COPY, LINEAR) => {
                let bytes = packet.bits(1, 0, 30) + 1;
                self.copy(
                    packet.address(5).wrapping_add(self.moved),
                    packet.address(3).wrapping_add(self.moved),
                    bytes - self.moved,
                )?;
                Ok(self.done_after(bytes, 7))
            }
            (COPY, SUB_WINDOW) => self.copy_window(packet),
            (FILL, _) => self.fill(packet),
            (FENCE, _) => {
                target(4)?.u32(0).store(packet.0[3], SeqCst);
                Ok(Step::Done(4))
            }
            (TRAP, _) => {
                signal::interrupt(&self.gpu, packet.bits(1, 0, 28) as u32);
                Ok(Step::Done(2))
            }
            (POLL, _) => Ok(if self.poll(packet)? { Step::Done(6) } else { Step::Waiting }),
            (ATOMIC, _) if packet.bits(0, 25, 7) == ADD_64 => {
                target(8)?.u64(0).fetch_add(packet.long(3), SeqCst);
                Ok(Step::Done(8))
            }
            (TIMESTAMP, 1 | 2) => {
                target(8)?.u64(0).store(clock::ticks(), SeqCst);
                Ok(Step::Done(3))
            }
            _ => Err(Fault::unsupported(format!("the SDMA packet {:#010x} is not modelled", packet.0[0]))),
        }
    }

    fn done_after(&self, bytes: usize, words: usize) -> Step {
        if self.moved == bytes { Step::Done(words) } else { Step::Unfinished }
    }

    /// Copies the first piece of a range.
    fn copy(&mut self, to: usize, from: usize, bytes: usize) -> Result {
        let mut source = self.gpu.span(from, bytes.min(PIECE_BYTES), Read)?;
        let target = self.gpu.span(to, source.bytes(), Write)?;
        if target.bytes() < source.bytes() {
            source = self.gpu.span(from, target.bytes(), Read)?;
        }
        // SAFETY: the program has given the GPU this memory, and it is mapped.
        unsafe { target.copy_from(&source) }?;
        self.moved += target.bytes();
        Ok(())
    }

    /// Copies the next row of a box. The packet counts in elements, and has each size less one.
    fn copy_window(&mut self, packet: Words) -> Result<Step> {
        let element = 1 << packet.bits(0, 29, 3);
        let [width, height, depth] = [(11, 0, 14), (11, 16, 14), (12, 0, 11)]
            .map(|(word, first, count)| packet.bits(word, first, count) + 1);
        let row_bytes = width * element;
        let (row, in_row) = (self.moved / row_bytes, self.moved % row_bytes);
        let address = |word| {
            let x = packet.bits(word + 2, 0, 14);
            let (y, z) =
                (packet.bits(word + 2, 16, 14) + row % height, packet.bits(word + 3, 0, 11) + row / height);
            let (pitch, slice) = (packet.bits(word + 3, 13, 19) + 1, packet.bits(word + 4, 0, 28) + 1);
            packet.address(word).wrapping_add((x + y * pitch + z * slice) * element + in_row)
        };
        self.copy(address(6), address(1), row_bytes - in_row)?;
        Ok(self.done_after(row_bytes * height * depth, 13))
    }

    fn fill(&mut self, packet: Words) -> Result<Step> {
        let pattern = &packet.0[3].to_le_bytes()[..if packet.bits(0, 30, 2) == 2 { 4 } else { 1 }];
        // The engine ignores the bits of the address and of the count that are below the pattern's size.
        let start = packet.address(1) & !(pattern.len() - 1);
        let bytes = (packet.bits(4, 0, 30) + 1).next_multiple_of(pattern.len());
        let target =
            self.gpu.span(start.wrapping_add(self.moved), (bytes - self.moved).min(PIECE_BYTES), Write)?;
        // SAFETY: the program has given the GPU this memory, and it is mapped.
        unsafe { target.fill(pattern) }?;
        self.moved += target.bytes();
        Ok(self.done_after(bytes, 5))
    }

    /// Whether the condition holds. A poll of a register flushes a cache, which this GPU does not have.
    fn poll(&self, packet: Words) -> Result<bool> {
        if packet.bits(0, 31, 1) == 0 {
            return Ok(true);
        }
        let value = Shared::new(&self.gpu, packet.address(1), 4, Read)?.u32(0).load(SeqCst) & packet.0[4];
        let conditions = [|_: &u32, _: &u32| true, u32::lt, u32::le, u32::eq, u32::ne, u32::ge, u32::gt];
        let condition = conditions.get(packet.bits(0, 28, 3));
        Ok(condition.ok_or_else(|| Fault::unsupported("a poll has a reserved condition"))?(
            &value,
            &packet.0[3],
        ))
    }
}

impl Task for CopyEngine {
    fn advance(&mut self) -> std::result::Result<Progress, Box<KernelFault>> {
        let (mut progress, mut steps, mut bytes) = (Progress::Waiting, 0, 0);
        while self.position < self.ring.write_pointer() && steps < STEPS_PER_TURN && bytes < PIECE_BYTES {
            let (packet, moved_before) = (self.ring.words(self.position), self.moved);
            let step = self.step(packet).map_err(|fault| fault.in_kernel(NAME))?;
            bytes += self.moved - moved_before;
            // ROCr pads the end of the ring with many empty words.
            steps += usize::from(packet.0[0] != 0);
            match step {
                Step::Waiting => break,
                Step::Unfinished => {}
                Step::Done(words) => {
                    (self.position, self.moved) = (self.position + 4 * words as u64, 0);
                    self.ring.set_read_pointer(self.position);
                }
            }
            progress = Progress::Worked;
        }
        Ok(progress)
    }
}
