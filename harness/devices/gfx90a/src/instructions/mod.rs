//! What each opcode means, after AMD's manual of the MI200's instruction set.
//!
//! An opcode that computes has a closure. The types of its parameters say what its sources are, and it returns a
//! value, a flag, or both.

mod compare;
mod float;
mod formula;
mod integer;
pub mod memory;
pub mod packed;
pub mod scalar;

pub use compare::sets_exec;
pub use formula::{Name, Operation, Outputs, ScalarFormula, VectorFormula};

/// An operation of the vector unit, by its opcode in the encoding VOP3, which holds those of the shorter ones.
pub fn vector(opcode: u32, clamps: bool) -> Option<Operation<VectorFormula>> {
    match opcode {
        0..0x100 => compare::vector(opcode),
        _ if clamps => integer::saturating(opcode).or_else(|| float::operation(opcode)),
        _ => integer::operation(opcode).or_else(|| float::operation(opcode)),
    }
}
