//! The memory behind a flat address: the workgroup's LDS, the lane's scratch, or the device's buffers.

use std::ops::Range;

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Direction, Extent, Fault, GlobalMemory, Result, access};

use crate::lanes::{LANES, Lanes};
use crate::operand::{LDS_APERTURE, SCRATCH_APERTURE};

/// The most scratch that the hardware can give a lane.
const MOST_SCRATCH_BYTES: usize = 128 << 10;

/// What the lanes of one instruction reach. An access has up to 16 bytes, and need not be aligned.
pub struct Spaces<'a> {
    global: &'a mut GlobalMemory,
    /// Neighbouring lanes nearly always use the same buffer.
    latest: Extent,
    lds: &'a mut [u8],
    /// The lanes' words are interleaved, as on the GPU. It grows as it is used.
    scratch: &'a mut Vec<Lanes>,
    pub used_global: bool,
    pub used_lds: bool,
    /// Whether other waves may have something new to see.
    pub has_changed: bool,
}

impl<'a> Spaces<'a> {
    pub fn new(global: &'a mut GlobalMemory, lds: &'a mut [u8], scratch: &'a mut Vec<Lanes>) -> Self {
        let latest = Extent::default();
        Self { global, latest, lds, scratch, used_global: false, used_lds: false, has_changed: false }
    }

    #[inline(always)]
    pub fn load(&mut self, lane: usize, address: u64, bytes: usize) -> Result<u128> {
        match address >> 32 << 32 {
            LDS_APERTURE => {
                let (range, mut value) = (self.in_lds(address, bytes, Direction::Read)?, [0; 16]);
                value[..bytes].copy_from_slice(&self.lds[range]);
                Ok(u128::from_le_bytes(value))
            }
            SCRATCH_APERTURE => {
                let range = self.in_scratch(address, bytes, Direction::Read)?;
                let unit = unit(address, bytes).min(4);
                let piece =
                    |at: usize| self.scratch[at / 4][lane] >> (at % 4 * 8) & u32::MAX >> (32 - 8 * unit);
                Ok(range.step_by(unit).rev().fold(0, |value, at| value << (8 * unit) | u128::from(piece(at))))
            }
            _ => self.load_global(address, bytes),
        }
    }

    #[inline(always)]
    pub fn store(&mut self, lane: usize, address: u64, bytes: usize, value: u128) -> Result {
        match address >> 32 << 32 {
            LDS_APERTURE => {
                let range = self.in_lds(address, bytes, Direction::Write)?;
                let (place, value) = (&mut self.lds[range], &value.to_le_bytes()[..bytes]);
                self.has_changed = self.has_changed || place != value;
                place.copy_from_slice(value);
            }
            SCRATCH_APERTURE => {
                let range = self.in_scratch(address, bytes, Direction::Write)?;
                let unit = unit(address, bytes).min(4);
                for at in range.clone().step_by(unit) {
                    let (word, shift) = (&mut self.scratch[at / 4][lane], at % 4 * 8);
                    let piece = (value >> (8 * (at - range.start))) as u32;
                    let field = u32::MAX >> (32 - 8 * unit) << shift;
                    *word = *word & !field | piece << shift & field;
                }
            }
            _ => {
                let (unit, mut done) = (unit(address, bytes), 0);
                while done < bytes {
                    let place = self.in_global(address.wrapping_add(done as u64), unit, Direction::Write)?;
                    // SAFETY: the place lies in an open window, and is aligned to `unit`.
                    unsafe { access::store(place, unit, [(value >> (8 * done)) as u64, 0, 0, 0]) };
                    done += unit;
                }
                self.has_changed = true;
            }
        }
        Ok(())
    }

    /// Atomically replaces a value of 4 or 8 `bytes`, and returns the old one.
    pub fn update(
        &mut self,
        lane: usize,
        address: u64,
        bytes: usize,
        new: &dyn Fn(u64) -> u64,
    ) -> Result<u64> {
        if unit(address, bytes) != bytes {
            let detail = format!("made an atomic access of {bytes} B at {address:#x}, which is not aligned");
            return Err(Fault::new(KernelFaultKind::Misaligned, detail));
        }
        if let LDS_APERTURE | SCRATCH_APERTURE = address >> 32 << 32 {
            let old = self.load(lane, address, bytes)? as u64;
            return self.store(lane, address, bytes, new(old).into()).map(|()| old);
        }
        let place = self.in_global(address, bytes, Direction::Write)?;
        // SAFETY: the place lies in an open window, and is aligned.
        let old = unsafe { access::update(place, bytes, new) };
        self.has_changed |= (new(old) ^ old) << (64 - 8 * bytes) != 0;
        Ok(old)
    }

    #[inline(always)]
    fn load_global(&mut self, address: u64, bytes: usize) -> Result<u128> {
        let (unit, mut left, mut value) = (unit(address, bytes), bytes, 0);
        while left > 0 {
            left -= unit;
            let place = self.in_global(address.wrapping_add(left as u64), unit, Direction::Read)?;
            // SAFETY: the place lies in an open window, and is aligned to `unit`.
            value = value << (8 * unit) | u128::from(unsafe { access::load(place, unit) }[0]);
        }
        Ok(value)
    }

    #[inline(always)]
    fn in_global(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<*mut u8> {
        if let Some(place) = self.latest.find(address, bytes) {
            return Ok(place);
        }
        (self.latest, self.used_global) = (self.global.extent(address, bytes, direction)?, true);
        let place = self.latest.find(address, bytes);
        place.ok_or_else(|| direction.fault(bytes, &format!("at {address:#x}, across the end of a buffer")))
    }

    #[inline(always)]
    fn in_lds(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<Range<usize>> {
        let (start, size) = (address as u32 as usize, self.lds.len());
        if start + bytes > size {
            return Err(
                direction.fault(bytes, &format!("at offset {start}, past the end of {size} B of LDS"))
            );
        }
        self.used_lds = true;
        Ok(start..start + bytes)
    }

    #[inline(always)]
    fn in_scratch(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<Range<usize>> {
        let start = address as u32 as usize;
        if start + bytes > 4 * self.scratch.len() {
            if start + bytes > MOST_SCRATCH_BYTES {
                return Err(direction.fault(bytes, &format!("at offset {start}, past the end of any stack")));
            }
            self.scratch.resize((start + bytes).div_ceil(4), [0; LANES]);
        }
        Ok(start..start + bytes)
    }
}

/// Reads up to 8 `bytes` of code, or of what describes it.
pub fn read_global(memory: &mut GlobalMemory, address: u64, bytes: usize) -> Result<u64> {
    Spaces::new(memory, &mut [], &mut Vec::new()).load_global(address, bytes).map(|value| value as u64)
}

/// The largest aligned pieces, of up to 8 bytes, into which an access divides.
#[inline(always)]
fn unit(address: u64, bytes: usize) -> usize {
    1 << (address as usize | bytes | 8).trailing_zeros()
}
