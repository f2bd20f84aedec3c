//! Running loads, stores and atomic operations.
//!
//! Lanes store upwards and load downwards, for the reason that [`rankle_kernels::access`] gives.

use rankle_kernels::{Fault, Result};

use super::spaces::Spaces;
use super::{Registers, WaveTurn};
use crate::instruction::{ADDRESS, Access, BASE, DATA, Effect, Instruction, SECOND, Space};
use crate::lanes::{LANES, Mask, lanes_downwards, lanes_of, value_of};
use crate::operand::{LDS_APERTURE, Operand, Place, SCRATCH_APERTURE};

/// The bit of a buffer's descriptor, in its second word, that interleaves the lanes' data. Only scratch has it.
pub const SWIZZLED: u32 = 1 << 31;

impl WaveTurn<'_, '_> {
    pub(super) fn access(&mut self, instruction: &Instruction, access: &Access) -> Result {
        let Access { bytes, effect, .. } = *access;
        let (registers, sources) = (&mut self.wave.registers, &instruction.sources);
        let mut spaces = Spaces::new(self.around.memory, self.lds, &mut self.wave.scratch);
        let (mut results, words) = ([[0; LANES]; 4], bytes.div_ceil(4));
        let (mut any_address, mut digest) = (0, 0u64);

        for (number, offset) in [Some(access.offset), access.second_offset].into_iter().flatten().enumerate()
        {
            let (addresses, lanes) = addresses(instruction, access, offset, registers)?;
            let mut keep = |lane: usize, value: u128| {
                for (word, results) in results[number * words..][..words].iter_mut().enumerate() {
                    results[lane] = (value >> (32 * word)) as u32;
                }
                (any_address, digest) =
                    (addresses[lane], digest.rotate_left(7) ^ (value ^ value >> 64) as u64);
            };
            match effect {
                Effect::Load { is_signed } => {
                    for lane in lanes_downwards(lanes) {
                        let value = spaces.load(lane, addresses[lane], bytes)?;
                        let above = 128 - 8 * bytes;
                        keep(
                            lane,
                            if is_signed { ((value << above) as i128 >> above) as u128 } else { value },
                        );
                    }
                }
                Effect::Store => {
                    for lane in lanes_of(lanes) {
                        spaces.store(
                            lane,
                            addresses[lane],
                            bytes,
                            data(registers, &sources[DATA + number], lane),
                        )?;
                    }
                }
                Effect::Atomic(update) => {
                    for lane in lanes_of(lanes) {
                        let both = data(registers, &sources[DATA], lane)
                            | data(registers, &sources[SECOND], lane) << (8 * bytes);
                        let (first, second) =
                            (both as u64 & u64::MAX >> (64 - 8 * bytes), (both >> (8 * bytes)) as u64);
                        let old =
                            spaces.update(lane, addresses[lane], bytes, &|old| update(old, first, second))?;
                        keep(lane, old.into());
                    }
                }
            }
        }
        registers.write(&instruction.result, &results, registers.exec());

        self.wave.awaits_memory |= spaces.used_global;
        if spaces.has_changed && self.wave.excused_stores > 0 {
            self.wave.excused_stores -= 1;
        } else if spaces.has_changed {
            self.wave.polling.stored();
        } else if (spaces.used_global || spaces.used_lds) && !matches!(effect, Effect::Store) {
            self.wave.polling.polled(self.wave.counter, any_address, digest);
        }
        Ok(())
    }

    pub(super) fn scalar_load(&mut self, instruction: &Instruction) -> Result {
        let (registers, result) = (&mut self.wave.registers, &instruction.result);
        let Place::Scalar(first) = result.place else { return Ok(()) };
        let sum =
            instruction.sources.iter().fold(0u64, |sum, source| sum.wrapping_add(registers.uniform(source)));
        let mut spaces = Spaces::new(self.around.memory, &mut [], &mut self.wave.scratch);
        let mut digest = 0u64;
        for (word, register) in (0..).zip(&mut registers.scalar[first.into()..][..result.words.into()]) {
            *register = spaces.load(0, (sum & !3).wrapping_add(4 * word), 4)? as u32;
            digest = digest.rotate_left(7) ^ u64::from(*register);
        }
        self.wave.polling.polled(self.wave.counter, sum, digest);
        Ok(())
    }
}

/// What a lane has in the vector registers of `operand`.
#[inline(always)]
fn data(registers: &Registers, operand: &Operand, lane: usize) -> u128 {
    let Place::Vector(first) = operand.place else { return 0 };
    let words = registers.vector[first.into()..][..operand.words.into()].iter().rev();
    let value = words.fold(0, |value, word| value << 32 | u128::from(word[lane]));
    value >> operand.part.field().map_or(0, |(lowest, _)| lowest)
}

/// The flat address of each lane, and the lanes that make the access.
fn addresses(
    instruction: &Instruction,
    access: &Access,
    offset: i32,
    registers: &Registers,
) -> Result<([u64; LANES], Mask)> {
    let (sources, mut lanes) = (&instruction.sources, registers.exec());
    let (mut given, base) = ([[0; LANES]; 2], registers.uniform(&sources[BASE]));
    registers.read(&sources[ADDRESS], &mut given);
    let within = |start: u64, base: u64| {
        given[0].map(|address| {
            start.wrapping_add(address.wrapping_add(base as u32).wrapping_add_signed(offset).into())
        })
    };
    let addresses = match (access.space, sources[SECOND].place) {
        (Space::Lds, _) => within(LDS_APERTURE, 0),
        (Space::Scratch, _) => within(SCRATCH_APERTURE, base),
        (Space::Buffer, Place::Scalar(first)) => {
            let [_, high, size] = [0, 1, 2].map(|word| registers.scalar[usize::from(first) + word]);
            let start = (registers.pair(first) & ((1 << 48) - 1)) + (base & u64::from(u32::MAX));
            if high & SWIZZLED != 0 {
                // The start counts the bytes of all lanes.
                within(SCRATCH_APERTURE, start / LANES as u64)
            } else if high >> 16 & 0x3fff == 0 {
                // Past the buffer's size, loads give zeros and stores are dropped. Kernels rely on that.
                let offsets = within(0, 0);
                let is_outside = |lane: &usize| offsets[*lane] + access.bytes as u64 > size.into();
                lanes_of(lanes).filter(is_outside).for_each(|lane| lanes &= !(1 << lane));
                within(start, 0)
            } else {
                return Err(Fault::unsupported("it uses a buffer of records, which the interpreter lacks"));
            }
        }
        _ => {
            let start = base.wrapping_add_signed(offset.into());
            std::array::from_fn(|lane| start.wrapping_add(value_of(&given, lane)))
        }
    };
    Ok((addresses, lanes))
}
