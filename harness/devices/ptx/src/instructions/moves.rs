//! Copying, choosing, packing and unpacking registers.

use super::bits::on_predicates;
use super::float::Arithmetic;
use crate::decode::{Decoded, Instruction, lanewise};
use crate::op::{Action, Operand, Trend};
use crate::syntax::{Argument, Type};

pub fn mov(it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    match it.exactly()? {
        _ if of == Type::PREDICATE => on_predicates::<1>(it, |a, _| a),
        [whole, Argument::List(parts)] => {
            let part = part_of(it, of, parts)?;
            let sources: Vec<_> =
                parts.iter().map(|argument| it.function.source(argument, part)).collect::<Decoded<_>>()?;
            let (mask, bits, result) = (part.int().mask, part.bits, it.function.result(whole, of)?);
            let pack = match parts.len() {
                2 => lanewise(move |[a, b]| a & mask | b << bits),
                _ => lanewise(move |parts: [u64; 4]| {
                    parts.iter().rev().fold(0, |whole, part| whole << bits | part & mask)
                }),
            };
            it.compute(pack, Trend::Other, &[result], &sources)
        }
        [Argument::List(parts), whole] => {
            let part = part_of(it, of, parts)?;
            let results: Vec<_> =
                parts.iter().map(|argument| it.function.result(argument, part)).collect::<Decoded<_>>()?;
            let unpack: Action = Box::new(move |machine, op| {
                let mut rest = *machine.registers.values(op.sources[0]);
                for &result in op.results.iter().take_while(|&&result| result != Operand::None) {
                    machine.set_values(result, &rest);
                    rest.iter_mut().for_each(|value| *value >>= part.bits);
                }
                Ok(())
            });
            let source = it.function.source(whole, of)?;
            it.compute(unpack, Trend::Other, &results, &[source])
        }
        _ => it.lanewise(of, Trend::Sum, |[a]| a),
    }
}

fn part_of(it: &Instruction, whole: Type, parts: &[Argument]) -> Decoded<Type> {
    it.require(matches!(parts.len(), 2 | 4))?;
    Ok(Type { bits: whole.bits / parts.len() as u32, ..Type::B64 })
}

/// `slct`.
pub fn select_by_sign(it: &mut Instruction) -> Decoded {
    let (of, by, flushes) = (it.take_type()?, it.take_type()?, it.flag("ftz"));
    it.require(of != Type::PREDICATE)?;
    let [result, a, b, c] = it.exactly()?;
    let sources = [it.function.source(a, of)?, it.function.source(b, of)?, it.function.source(c, by)?];
    let chooses_first = move |c| match by.format() {
        Some(format) => Arithmetic { flushes, ..Arithmetic::plain(format) }.read(c) >= 0.0,
        None => by.int().value(c) >= 0,
    };
    let result = it.function.result(result, of)?;
    it.compute(
        lanewise(move |[a, b, c]| if chooses_first(c) { a } else { b }),
        Trend::Other,
        &[result],
        &sources,
    )
}

pub fn select(it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    it.require(of != Type::PREDICATE)?;
    let [result, a, b, condition] = it.exactly()?;
    let sources = [it.function.source(a, of)?, it.function.source(b, of)?, it.function.predicate(condition)?];
    let action: Action = Box::new(|machine, op| {
        let [a, b] = [0, 1].map(|index| machine.registers.values(op.sources[index]));
        let values = match machine.registers.predicate(op.sources[2]) & machine.active {
            0 => *b,
            holds if holds == machine.active => *a,
            holds => machine.for_active_lanes(|lane| if holds >> lane & 1 == 1 { a[lane] } else { b[lane] }),
        };
        machine.set_values(op.results[0], &values);
        Ok(())
    });
    let result = it.function.result(result, of)?;
    it.compute(action, Trend::Choice, &[result], &sources)
}
