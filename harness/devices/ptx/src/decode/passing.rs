//! The arguments and results of calls.
//!
//! A call copies them from frame to frame. So one that is a register or a constant gets a place in the frame too.

use std::ops::Range;

use rankle_kernels::{Direction, Extent, access};

use super::names::Binding;
use super::{Builder, Decoded, Unknown};
use crate::op::{Action, Kind, LANES, Op, Operand, Trend, lanes_of};
use crate::run::spaces::LOCAL;
use crate::syntax::{Argument, Literal, Type};

const REGISTER_BYTES: usize = 8;

/// An argument or a result.
#[derive(Clone)]
pub struct Passed {
    pub place: Range<usize>,
    /// Where the function has it, unless it is a `.param` variable.
    operand: Option<Operand>,
}

impl Passed {
    pub fn variable(place: Range<usize>) -> Self {
        Self { place, operand: None }
    }

    pub fn places(list: &[Self]) -> Vec<Range<usize>> {
        list.iter().map(|passed| passed.place.clone()).collect()
    }
}

impl Builder<'_, '_> {
    /// One of the lists of a `call`.
    pub fn passed(&mut self, list: &[Argument]) -> Decoded<Vec<Passed>> {
        let passed = |argument: &Argument| match (argument, self.place_in_frame(argument)) {
            (_, Some(place)) => Ok(Passed::variable(place)),
            // Its bits depend on a type that only the callee knows.
            (Argument::Literal(Literal::Double(_)), _) => Err(Unknown::Form),
            _ => self.source(argument, Type::B64).map(|operand| self.with_place(operand)),
        };
        list.iter().map(passed).collect()
    }

    fn place_in_frame(&self, argument: &Argument) -> Option<Range<usize>> {
        let &Argument::Name(name, 0) = argument else {
            return None;
        };
        if let Binding::InFrame(place) = self.names.get(name)? { Some(place) } else { None }
    }

    pub(super) fn with_place(&mut self, operand: Operand) -> Passed {
        let start = self.frame_bytes.next_multiple_of(REGISTER_BYTES);
        self.frame_bytes = start + REGISTER_BYTES;
        Passed { place: start..self.frame_bytes, operand: Some(operand) }
    }

    /// Writes operands to their places, or reads them from there.
    pub fn transfer(&mut self, list: &[Passed], direction: Direction, guard: Operand) {
        for (offset, operand) in list.iter().filter_map(|passed| Some((passed.place.start, passed.operand?)))
        {
            let action: Action = Box::new(move |machine, op| {
                let (address, mut loaded) = (LOCAL + (machine.frame + offset) as u64, [0; LANES]);
                for lane in lanes_of(machine.active) {
                    let value = machine.registers.values(op.sources[0])[lane];
                    let place = machine.spaces.locate(
                        &mut Extent::default(),
                        lane,
                        address,
                        REGISTER_BYTES,
                        direction,
                    )?;
                    // SAFETY: `locate` has checked the place.
                    unsafe {
                        match direction {
                            Direction::Read => loaded[lane] = access::load(place, REGISTER_BYTES)[0],
                            Direction::Write => access::store(place, REGISTER_BYTES, [value; 4]),
                        }
                    }
                }
                machine.set_values(op.results[0], &loaded);
                Ok(())
            });
            let kind = Kind::Compute(action, Trend::Unpredictable);
            let op = match direction {
                Direction::Read => Op::new(kind, &[operand], &[]),
                Direction::Write => Op::new(kind, &[], &[operand]),
            };
            self.push(Op { guard, ..op });
        }
    }

    pub fn push_return(&mut self, guard: Operand) {
        self.transfer(&self.results.clone(), Direction::Write, guard);
        self.push(Op { guard, ..Op::new(Kind::Return, &[], &[]) });
    }
}
