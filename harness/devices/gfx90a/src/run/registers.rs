//! The registers of a wave, and reading and writing them through operands.

use crate::lanes::{LANES, Lanes, Mask, Wide, merge};
use crate::operand::{EXEC, Operand, Part, Place, Rest, SCALAR_REGISTERS, Type};

pub struct Registers {
    pub scalar: [u32; SCALAR_REGISTERS],
    /// They are added as code needs them, since most waves are short and use few.
    pub vector: Vec<Lanes>,
    pub scc: bool,
}

impl Default for Registers {
    fn default() -> Self {
        Self { scalar: [0; SCALAR_REGISTERS], vector: Vec::new(), scc: false }
    }
}

impl Registers {
    #[inline]
    pub fn make_room_for(&mut self, vector_registers: usize) {
        if self.vector.len() < vector_registers {
            self.vector.resize(vector_registers, [0; LANES]);
        }
    }

    #[inline]
    pub fn pair(&self, first: u8) -> u64 {
        u64::from(self.scalar[usize::from(first)]) | u64::from(self.scalar[usize::from(first) + 1]) << 32
    }

    #[inline]
    pub fn set_pair(&mut self, first: u8, value: u64) {
        self.scalar[usize::from(first)..][..2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
    }

    #[inline]
    pub fn exec(&self) -> Mask {
        self.pair(EXEC)
    }

    /// The value of an operand that is the same in all lanes. A missing one is zero.
    #[inline]
    pub fn uniform(&self, operand: &Operand) -> u64 {
        match operand.place {
            Place::Scalar(number) if operand.words == 1 => self.scalar[usize::from(number)].into(),
            Place::Scalar(first) => self.pair(first),
            Place::Constant(value) => value,
            Place::Scc => self.scc.into(),
            Place::None | Place::Vector(_) | Place::LaneNumber => 0,
        }
    }

    #[inline]
    pub fn set_uniform(&mut self, operand: &Operand, value: u64) {
        match operand.place {
            Place::Scalar(number) if operand.words == 1 => self.scalar[usize::from(number)] = value as u32,
            Place::Scalar(first) => self.set_pair(first, value),
            Place::Scc => self.scc = value != 0,
            _ => {}
        }
    }

    /// Gives each lane its value of `operand`. The high words are left as they are unless it has two.
    #[inline]
    pub fn read(&self, operand: &Operand, values: &mut Wide) {
        let is_wide = operand.words > 1;
        match operand.place {
            Place::Vector(first) => {
                values[0] = self.vector[usize::from(first)];
                if is_wide {
                    values[1] = self.vector[usize::from(first) + 1];
                }
            }
            Place::LaneNumber => values[0] = std::array::from_fn(|lane| lane as u32),
            _ if operand.kind == Type::Flag => {
                values[0] = [0; LANES];
                merge(&mut values[0], &[1; LANES], self.uniform(operand));
            }
            _ => {
                let value = self.uniform(operand);
                values[0] = [value as u32; LANES];
                if is_wide {
                    values[1] = [(value >> 32) as u32; LANES];
                }
            }
        }
        if operand.part != Part::Whole || operand.absolute || operand.negated {
            modify(operand, values);
        }
    }

    /// Writes a value for each register of `operand`, in the lanes of `mask`.
    #[inline]
    pub fn write(&mut self, operand: &Operand, values: &[Lanes], mask: Mask) {
        let Place::Vector(first) = operand.place else { return };
        let registers = &mut self.vector[first.into()..][..operand.words.into()];
        if let Some((lowest, width)) = operand.part.field() {
            let (old, above) = (&registers[0], 32 - width);
            let placed = std::array::from_fn(|lane| {
                let on_top = values[0][lane] << above;
                match operand.rest {
                    Rest::Zeros => on_top >> above << lowest,
                    Rest::SignExtended => (on_top as i32 >> above << lowest) as u32,
                    Rest::Preserved => on_top >> above << lowest | old[lane] & !(u32::MAX >> above << lowest),
                }
            });
            merge(&mut registers[0], &placed, mask);
        } else {
            registers.iter_mut().zip(values).for_each(|(register, values)| merge(register, values, mask));
        }
    }
}

fn modify(operand: &Operand, values: &mut Wide) {
    if operand.part == Part::Word(1) {
        values[0] = values[1];
    }
    if let Some((lowest, width)) = operand.part.field() {
        let (up, down) = (32 - width - lowest, 32 - width);
        values[0] = match operand.rest {
            Rest::SignExtended => values[0].map(|value| ((value << up) as i32 >> down) as u32),
            _ => values[0].map(|value| value << up >> down),
        };
    }
    let top = operand.kind.bits() - 1;
    let [cleared, flipped] =
        [operand.absolute, operand.negated].map(|is_set| u32::from(is_set) << (top % 32));
    values[top as usize / 32].iter_mut().for_each(|value| *value = *value & !cleared ^ flipped);
}
