//! Integer arithmetic.

use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::Trend::{Other, Sum};
use crate::syntax::Type;

pub fn decode(opcode: &str, it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    let int = of.int();
    match opcode {
        "add" if it.flag("sat") => it.scalar(of, move |[a, b]| int.saturate(int.value(a) + int.value(b))),
        "sub" if it.flag("sat") => it.scalar(of, move |[a, b]| int.saturate(int.value(a) - int.value(b))),
        "add" => it.lanewise(of, Sum, |[a, b]| a.wrapping_add(b)),
        "sub" => it.lanewise(of, Other, |[a, b]| a.wrapping_sub(b)),
        "neg" => it.scalar(of, |[a]| a.wrapping_neg()),
        "abs" => it.scalar(of, move |[a]| int.value(a).unsigned_abs() as u64),
        "sad" => it.scalar(of, move |[a, b, c]| c.wrapping_add(int.rank(a).abs_diff(int.rank(b)))),
        "min" if it.flag("relu") => it.scalar(of, move |[a, b]| int.value(a).min(int.value(b)).max(0) as u64),
        "max" if it.flag("relu") => it.scalar(of, move |[a, b]| int.value(a).max(int.value(b)).max(0) as u64),
        "min" => it.lanewise(of, Other, move |[a, b]| if int.rank(a) < int.rank(b) { a } else { b }),
        "max" => it.lanewise(of, Other, move |[a, b]| if int.rank(a) > int.rank(b) { a } else { b }),
        // The manual leaves the results of a division by zero open.
        "div" => it.scalar(of, move |[a, b]| int.value(a).checked_div(int.value(b)).unwrap_or(-1) as u64),
        "rem" => it.scalar(of, move |[a, b]| int.value(a).checked_rem(int.value(b)).unwrap_or(-1) as u64),
        "mul" | "mad" => multiply(it, of, of, opcode == "mad"),
        "mul24" | "mad24" if of.bits == 32 => multiply(it, of, Type { bits: 24, ..of }, opcode == "mad24"),
        _ => Err(Unknown::Form),
    }
}

/// The top bits of a product, as many as `of` has. Of two factors of 24 bits, that is more than half.
pub fn high_product(of: Type, factors: Type, a: u64, b: u64) -> u64 {
    let int = factors.int();
    (int.value(a).wrapping_mul(int.value(b)) >> (2 * factors.bits - of.bits)) as u64
}

fn multiply(it: &mut Instruction, of: Type, factors: Type, adds: bool) -> Decoded {
    let int = factors.int();
    let low = move |a: u64, b: u64| int.extend(a).wrapping_mul(int.extend(b));
    let high = move |a: u64, b: u64| high_product(of, factors, a, b);
    match (it.one_of(&["lo", "wide", "hi"]).ok_or(Unknown::Form)?, adds) {
        ("hi", false) => it.scalar(of, move |[a, b]| high(a, b)),
        ("hi", true) if it.flag("sat") => {
            let int = of.int();
            it.scalar(of, move |[a, b, c]| int.saturate(int.value(high(a, b)) + int.value(c)))
        }
        ("hi", true) => it.scalar(of, move |[a, b, c]| high(a, b).wrapping_add(c)),
        (_, false) => it.lanewise(of, Other, move |[a, b]| low(a, b)),
        (_, true) => it.lanewise(of, Other, move |[a, b, c]| low(a, b).wrapping_add(c)),
    }
}
