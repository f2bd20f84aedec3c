//! Moving values between the lanes of a wave.

use super::Registers;
use crate::instruction::{AcrossLanes, Dpp, Instruction};
use crate::lanes::{LANES, Mask, Wide, lanes_of};

const ROW: usize = 16;
const BANK: usize = 4;

pub fn run(instruction: &Instruction, kind: AcrossLanes, registers: &mut Registers, inputs: &mut [Wide; 3]) {
    let (Instruction { result, sources, .. }, active) = (instruction, registers.exec());
    let [first, second, _] = inputs;
    registers.read(&sources[0], first);
    registers.read(if kind == AcrossLanes::Swap { result } else { &sources[1] }, second);
    let (first, second) = (&first[0], &second[0]);
    let chosen = if sources[1].is_present() { second[0] } else { active.trailing_zeros() } as usize % LANES;
    // The permutations name a lane as if it were a word in memory.
    let named = |lane: usize, offset: u16| first[lane].wrapping_add(offset.into()) as usize / 4 % LANES;
    let if_active = |values: &[u32], lane: usize| if active >> lane & 1 == 1 { values[lane] } else { 0 };
    let values = match kind {
        AcrossLanes::Read => return registers.set_uniform(result, first[chosen].into()),
        AcrossLanes::Write => return registers.write(result, &[*first], 1 << chosen),
        AcrossLanes::Swap => {
            registers.write(&sources[0], &[*second], active);
            *first
        }
        AcrossLanes::Pull(offset) => std::array::from_fn(|lane| if_active(second, named(lane, offset))),
        AcrossLanes::Push(offset) => {
            let mut values = [0; LANES];
            lanes_of(active).for_each(|lane| values[named(lane, offset)] = second[lane]);
            values
        }
        AcrossLanes::Swizzle(pattern) => {
            std::array::from_fn(|lane| if_active(first, swizzled(lane, pattern.into())))
        }
    };
    registers.write(result, &[values], active);
}

fn within_quad(lane: usize, pattern: usize) -> usize {
    lane & !3 | pattern >> (2 * (lane % 4)) & 3
}

fn swizzled(lane: usize, pattern: usize) -> usize {
    let [kept, set, flipped] = [0, 5, 10].map(|lowest| pattern >> lowest & 31);
    if pattern & 0x8000 != 0 { within_quad(lane, pattern) } else { (lane & (kept | 32) | set) ^ flipped }
}

impl Dpp {
    pub fn is_valid(self) -> bool {
        (0..LANES).any(|lane| self.source_of(lane).is_some())
    }

    /// Gives each lane the value of its source, and returns the lanes whose result is written.
    pub fn move_between_lanes(self, values: &mut Wide, active: Mask) -> Mask {
        let (before, mut written) = (*values, 0);
        for lane in lanes_of(active) {
            let source = self.source_of(lane).filter(|source| active >> source & 1 == 1);
            for (values, before) in values.iter_mut().zip(&before) {
                values[lane] = source.map_or(0, |source| before[source]);
            }
            let is_chosen = self.rows >> (lane / ROW) & self.banks >> (lane % ROW / BANK) & 1 == 1;
            written |= Mask::from(is_chosen && (source.is_some() || self.fills_with_zero)) << lane;
        }
        written
    }

    fn source_of(self, lane: usize) -> Option<usize> {
        let (row, column, count) = (lane / ROW * ROW, lane % ROW, usize::from(self.pattern) % ROW);
        match self.pattern {
            0..=0xff => Some(within_quad(lane, self.pattern.into())),
            // Within a row: shifts to the left and to the right, and a rotation to the right.
            0x101..=0x10f => (column + count < ROW).then_some(lane + count),
            0x111..=0x11f => column.checked_sub(count).map(|column| row + column),
            0x121..=0x12f => Some(row + (column + ROW - count) % ROW),
            // The whole wave, by one lane: a shift and a rotation to the left, and both to the right.
            0x130 => (lane + 1 < LANES).then_some(lane + 1),
            0x134 => Some((lane + 1) % LANES),
            0x138 => lane.checked_sub(1),
            0x13c => Some((lane + LANES - 1) % LANES),
            // Mirrors of a row and of half a row.
            0x140 => Some(lane ^ 15),
            0x141 => Some(lane ^ 7),
            // Broadcasts from the end of the row before, from the end of the first half, and from within the row.
            0x142 => row.checked_sub(1),
            0x143 => (lane >= 32).then_some(31),
            0x150..=0x15f => Some(row + count),
            _ => None,
        }
    }
}
