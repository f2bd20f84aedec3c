//! Logic, shifts and bit fields.

use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::Trend::Other;
use crate::op::{Action, Mask};
use crate::syntax::Type;

pub fn logic(opcode: &str, it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    match (opcode, of == Type::PREDICATE) {
        ("not", true) => on_predicates::<1>(it, |a, _| !a),
        (_, true) => on_predicates::<2>(it, boolean(opcode).ok_or(Unknown::Form)?),
        ("and", _) => it.lanewise(of, Other, |[a, b]| a & b),
        ("or", _) => it.lanewise(of, Other, |[a, b]| a | b),
        ("xor", _) => it.lanewise(of, Other, |[a, b]| a ^ b),
        ("not", _) => it.scalar(of, |[a]| !a),
        ("cnot", _) => it.scalar(of, move |[a]| u64::from(of.int().extend(a) == 0)),
        _ => it.scalar(of, |[a, b, c, table]| {
            let select = |row: u32, bit: u32, value: u64| if row >> bit & 1 == 1 { value } else { !value };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |result, row| result | select(row, 2, a) & select(row, 1, b) & select(row, 0, c))
        }),
    }
}

/// The boolean operation with this name, on all lanes at once.
pub fn boolean(name: &str) -> Option<fn(Mask, Mask) -> Mask> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => return None,
    })
}

pub fn on_predicates<const N: usize>(it: &mut Instruction, function: fn(Mask, Mask) -> Mask) -> Decoded {
    let (result, sources) = it.operands::<N>(Type::PREDICATE)?;
    let action: Action = Box::new(move |machine, op| {
        let [a, b] = [0, 1].map(|index| machine.registers.predicate(op.sources[index]));
        machine.set_predicate(op.results[0], function(a, b));
        Ok(())
    });
    it.compute(action, Other, &[result], &sources)
}

/// An amount beyond the width shifts everything out.
pub fn shift(opcode: &str, it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    let int = of.int();
    match opcode {
        "shl" => it.lanewise(of, Other, |[a, amount]| a.unbounded_shl(amount as u32)),
        "shr" if int.sign == 0 => {
            it.lanewise(of, Other, move |[a, amount]| (a & int.mask).unbounded_shr(amount as u32))
        }
        "shr" => it.lanewise(of, Other, move |[a, amount]| {
            (int.extend(a) as i64).unbounded_shr(amount as u32) as u64
        }),
        _ => {
            let left = it.one_of(&["l", "r"]).ok_or(Unknown::Form)? == "l";
            let limit = take_amount(it)?;
            it.lanewise(of, Other, move |[low, high, amount]| {
                let amount = limit(amount);
                joined(low, high) >> if left { 32 - amount } else { amount }
            })
        }
    }
}

pub fn field(opcode: &str, it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    let (int, unused) = (of.int(), 64 - of.bits);
    let ones = |length: u64| !u64::MAX.unbounded_shl(length as u8 as u32);
    let extract = move |a: u64, start: u64, length: u64| {
        let field = (int.value(a) >> (start as u8).min(127)) as u64 & ones(length);
        let is_negative = int.sign != 0 && field > ones(length) >> 1;
        if is_negative { field | !ones(length) } else { field }
    };
    match opcode {
        "popc" => it.scalar(of, move |[a]| (a & int.mask).count_ones().into()),
        "clz" => it.scalar(of, move |[a]| ((a & int.mask).leading_zeros() - unused).into()),
        "brev" => it.scalar(of, move |[a]| a.reverse_bits() >> unused),
        "bfind" => {
            let from_top = it.flag("shiftamt");
            it.scalar(of, move |[a]| {
                let top = (if a & int.sign == 0 { a } else { !a } & int.mask).checked_ilog2();
                top.map_or(u32::MAX, |top| if from_top { of.bits - 1 - top } else { top }).into()
            })
        }
        "bfe" => it.scalar(of, move |[a, start, length]| extract(a, start, length)),
        "bfi" => it.lanewise(of, Other, move |[field, base, start, length]| {
            let moved = |bits: u64| bits.unbounded_shl(start as u8 as u32);
            base & !moved(ones(length)) | moved(field & ones(length))
        }),
        "fns" => it.scalar(of, |[mask, base, offset]| {
            nth_set_bit(mask, base % 32, offset as i32).unwrap_or(u64::MAX)
        }),
        _ => {
            let amount = take_amount(it)?;
            if opcode == "bmsk" {
                return it.scalar(of, move |[start, length]| ones(amount(length).into()) << amount(start));
            }
            it.scalar(of, move |[a, length]| extract(a, 0, amount(length).into()))
        }
    }
}

/// Counts from `base`, which is included, upwards or downwards by the sign of `offset`.
fn nth_set_bit(mask: u64, base: u64, offset: i32) -> Option<u64> {
    let is_set = |bit: &u64| mask >> bit & 1 == 1;
    match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    }
}

/// Takes `.wrap` or `.clamp`, and gives the function that limits an amount to 32 bits in that way.
fn take_amount(it: &mut Instruction) -> Decoded<impl Fn(u64) -> u32 + use<>> {
    let wraps = it.one_of(&["wrap", "clamp"]).ok_or(Unknown::Form)? == "wrap";
    Ok(move |amount: u64| if wraps { amount as u32 % 32 } else { (amount as u32).min(32) })
}

/// The modes of `prmt`, with the selectors that each value of its third source stands for.
const PERMUTATIONS: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub fn permute(it: &mut Instruction) -> Decoded {
    let (of, mode) = (it.take_type()?, it.take(|word| PERMUTATIONS.iter().find(|mode| mode.0 == word)));
    it.scalar(of, move |[low, high, control]| {
        let selectors = mode.map_or(control, |(_, selectors)| selectors[control as usize % 4]);
        let byte = |selector: u64| {
            let byte = (joined(low, high) >> (8 * (selector & 7))) as i8;
            // The top bit of a selector asks for the byte's sign.
            u64::from(if selector & 8 == 0 { byte } else { byte >> 7 } as u8)
        };
        (0..4).map(|index| byte(selectors >> (4 * index)) << (8 * index)).sum()
    })
}

fn joined(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xFFFF_FFFF
}
