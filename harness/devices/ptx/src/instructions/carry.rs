//! Integer arithmetic of extended precision, which passes a carry from one instruction to the next.
//!
//! The manual says that a subtraction sets the flag when it borrows. But nvcc's division of 128 bits reads that flag
//! with `addc`, and needs the opposite. So a subtraction adds the complement here, and a clear flag is a borrow.

use super::integer::high_product;
use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::{Action, Operand, Trend};

/// `add`, `sub` and `mad` with `.cc`, which write the carry, and `addc`, `subc` and `madc`, which read it.
pub fn decode(opcode: &str, it: &mut Instruction) -> Decoded {
    let (of, carry) = (it.take_type()?, it.function.carry());
    it.require(of.format().is_none() && of.bits >= 32)?;
    let carry_out = if it.flag("cc") { carry } else { Operand::None };
    let (opcode, carry_in) = match opcode.strip_suffix('c') {
        Some(plain) => (plain, carry),
        None => (opcode, it.function.constant((opcode == "sub").into())),
    };
    let (result, [a, b, addend], is_high) = match opcode {
        "add" | "sub" => it
            .operands(of)
            .map(|(result, [a, addend])| (result, [a, it.function.constant(1), addend], false))?,
        "mad" => {
            let is_high = it.one_of(&["lo", "hi"]).ok_or(Unknown::Form)? == "hi";
            it.operands(of).map(|(result, sources)| (result, sources, is_high))?
        }
        _ => return Err(Unknown::Form),
    };
    let (flipped, mask) = (if opcode == "sub" { u64::MAX } else { 0 }, of.int().mask);
    let action: Action = Box::new(move |machine, op| {
        let sources = [0, 1, 2, 3].map(|index| machine.registers.values(op.sources[index]));
        let exact = |lane: usize| {
            let [a, b, addend, carry] = sources.map(|values| values[lane]);
            let product = if is_high { high_product(of, of, a, b) } else { a.wrapping_mul(b) };
            u128::from(product & mask) + u128::from((addend ^ flipped) & mask) + u128::from(carry & 1)
        };
        let sums = machine.for_active_lanes(|lane| exact(lane) as u64);
        let carries = machine.for_active_lanes(|lane| u64::from(exact(lane) >> of.bits != 0));
        machine.set_values(op.results[0], &sums);
        machine.set_values(op.results[1], &carries);
        Ok(())
    });
    it.compute(action, Trend::Other, &[result, carry_out], &[a, b, addend, carry_in])
}
