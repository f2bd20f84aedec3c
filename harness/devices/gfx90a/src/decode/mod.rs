//! From machine code to instructions. The top bits of the first word name the encoding.

mod memory;
mod packed;
mod scalar;
mod vector;

use rankle_kernels::float::{Format, Rounding};

use crate::Instruction;
use crate::operand::{LDS_APERTURE, Operand, Place, SCALAR_REGISTERS, SCRATCH_APERTURE, Type};

/// The floats that a source can name with no word of its own, from code 240. The last is 1/2π as AMD rounds it.
const INLINE_FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

/// The code of a source whose value is the next word.
const LITERAL: u32 = 255;

/// The code of the first vector register, among those of sources.
const FIRST_VECTOR: u32 = 256;

/// Decodes the instruction at the start of `words`, if the interpreter knows it. None is longer than two words.
pub fn decode(words: [u32; 2]) -> Option<Instruction> {
    let mut code = Encoding { words, is_long: words[0] >> 30 == 0b11 };
    let mut instruction = match words[0] >> 26 {
        0b00_0000..=0b01_1111 => vector::short(&mut code),
        0b10_0000..=0b10_1111 => scalar::decode(&mut code),
        0b11_0000 => memory::scalar(&mut code),
        0b11_0100 if code.bits(23, 3) == 0b111 => packed::decode(&mut code),
        0b11_0100 => vector::long(&mut code),
        0b11_0110 => memory::lds(&code),
        0b11_0111 => memory::flat(&code),
        0b11_1000 => memory::buffer(&mut code),
        _ => None,
    }?;
    instruction.bytes = if code.is_long { 8 } else { 4 };
    let exists = |operand: &Operand| match operand.place {
        Place::Scalar(first) => usize::from(first) + usize::from(operand.words) <= SCALAR_REGISTERS,
        _ => true,
    };
    let is_valid = instruction.operands().all(exists);
    is_valid.then_some(instruction)
}

struct Encoding {
    words: [u32; 2],
    /// Whether the second word belongs to the instruction.
    is_long: bool,
}

impl Encoding {
    /// A field. Those of the second word begin at bit 32, as in the manual.
    fn bits(&self, lowest: u32, width: u32) -> u32 {
        self.words[lowest as usize / 32] >> (lowest % 32) & ((1 << width) - 1)
    }

    fn signed(&self, lowest: u32, width: u32) -> i32 {
        (self.bits(lowest, width) << (32 - width)) as i32 >> (32 - width)
    }

    fn is_set(&self, bit: u32) -> bool {
        self.bits(bit, 1) != 0
    }

    /// Takes the second word, unless something else has.
    fn extend(&mut self) -> Option<u32> {
        (!std::mem::replace(&mut self.is_long, true)).then_some(self.words[1])
    }

    /// The source that a field's `code` names.
    fn source(&mut self, code: u32, kind: Type) -> Option<Operand> {
        let place = match code {
            0..128 => Place::Scalar(code as u8),
            128..=192 => Place::Constant((code - 128).into()),
            193..=208 => Place::Constant((192 - i64::from(code)) as u64),
            235 => Place::Constant(LDS_APERTURE),
            237 => Place::Constant(SCRATCH_APERTURE),
            240..=248 => {
                let format = match kind.bits() {
                    16 => Format::F16,
                    32 => Format::F32,
                    _ => Format::F64,
                };
                Place::Constant(format.encode(INLINE_FLOATS[code as usize - 240], Rounding::Nearest))
            }
            253 => Place::Scc,
            // Only an encoding of one word can have a literal. Two of its sources may share it.
            LITERAL if self.words[0] >> 30 != 0b11 => {
                self.is_long = true;
                Place::Constant(match kind {
                    Type::F64 => u64::from(self.words[1]) << 32,
                    Type::Signed64 => i64::from(self.words[1] as i32) as u64,
                    _ => self.words[1].into(),
                })
            }
            FIRST_VECTOR.. => Place::Vector((code - FIRST_VECTOR) as u16),
            _ => return None,
        };
        Some(Operand::new(place, kind))
    }
}

fn scalar_register(number: impl Into<u32>, kind: Type) -> Operand {
    Operand::new(Place::Scalar(number.into() as u8), kind)
}

fn vector_register(number: u32, kind: Type) -> Operand {
    Operand::new(Place::Vector(number as u16), kind)
}

fn constant(value: impl Into<i64>) -> Operand {
    Operand::new(Place::Constant(value.into() as u64), Type::Int32)
}

fn named(name: &'static str) -> crate::instructions::Name {
    [name, "", ""]
}
