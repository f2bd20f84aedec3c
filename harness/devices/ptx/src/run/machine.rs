//! What an operation works on.

use rankle_kernels::Polling;

use super::spaces::Spaces;
use crate::op::{LANES, Lanes, Mask, Operand, lanes_of};

/// Which warp of a launch runs.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub block: u64,
    pub warp: usize,
}

/// The slots of one frame. A slot holds a value or a predicate.
pub struct Registers<'a> {
    pub values: &'a mut [Lanes],
    pub predicates: &'a mut [Mask],
    pub constants: &'a [Lanes],
}

impl Registers<'_> {
    #[inline(always)]
    pub fn values(&self, operand: Operand) -> &Lanes {
        match operand {
            Operand::Value(slot) => &self.values[slot as usize],
            Operand::Constant(number) => &self.constants[number as usize],
            _ => &[0; LANES],
        }
    }

    /// The lanes in which a predicate holds. A missing one holds in all.
    #[inline(always)]
    pub fn predicate(&self, operand: Operand) -> Mask {
        match operand {
            Operand::Predicate(slot) => self.predicates[slot as usize],
            Operand::NegatedPredicate(slot) => !self.predicates[slot as usize],
            Operand::Constant(number) if self.constants[number as usize][0] == 0 => 0,
            _ => Mask::MAX,
        }
    }
}

/// A warp inside one call of a function.
pub struct Machine<'a> {
    /// The lanes that run the operation. It must leave the registers of the others alone.
    pub active: Mask,
    pub registers: Registers<'a>,
    /// Where the function's frame begins in each thread's local memory.
    pub frame: usize,
    pub spaces: Spaces<'a>,
    pub polling: &'a mut Polling,
    pub position: Position,
}

impl Machine<'_> {
    /// The lowest active lane, which speaks for all where an operand must be the same in each.
    pub fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize % LANES
    }

    /// Computes a value for each active lane.
    #[inline(always)]
    pub fn for_active_lanes(&self, value: impl Fn(usize) -> u64) -> Lanes {
        let mut values = [0; LANES];
        if self.active == Mask::MAX {
            // The compiler vectorises this loop.
            values.iter_mut().enumerate().for_each(|(lane, place)| *place = value(lane));
        } else {
            lanes_of(self.active).for_each(|lane| values[lane] = value(lane));
        }
        values
    }

    #[inline(always)]
    pub fn set_values(&mut self, register: Operand, values: &Lanes) {
        if let Operand::Value(slot) = register {
            let register = &mut self.registers.values[slot as usize];
            if self.active == Mask::MAX {
                *register = *values;
            } else {
                lanes_of(self.active).for_each(|lane| register[lane] = values[lane]);
            }
        }
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, register: Operand, holds: Mask) {
        if let Operand::Predicate(slot) = register {
            let register = &mut self.registers.predicates[slot as usize];
            *register = *register & !self.active | holds & self.active;
        }
    }
}
