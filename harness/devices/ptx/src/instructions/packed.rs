//! Integer arithmetic on the bytes or halves of a register.

use crate::decode::{Decoded, Instruction, Unknown};
use crate::syntax::Type;

/// The part with this number, of a register that is divided into parts of `bits` with the sign of `of`.
fn part(of: Type, bits: u32, register: u64, number: u32) -> i64 {
    Type { bits, ..of }.int().extend(register >> (number * bits)) as i64
}

/// Takes `.u16x2` or `.s16x2`, and gives the type of each half.
pub fn take_halves(it: &mut Instruction) -> Option<Type> {
    it.one_of(&["u16x2", "s16x2"]).and_then(|pair| Type::named(pair.strip_suffix("x2")?))
}

pub fn on_halves(opcode: &str, it: &mut Instruction, half: Type) -> Decoded {
    let function: fn(i64, i64) -> i64 = match opcode {
        "add" => |a, b| a + b,
        "min" => i64::min,
        "max" => i64::max,
        _ => return Err(Unknown::Form),
    };
    let least = if it.flag("relu") { 0 } else { i64::MIN };
    it.scalar(Type::B32, move |[a, b]| {
        let result =
            |number| function(part(half, 16, a, number), part(half, 16, b, number)).max(least) as u16;
        u64::from(result(1)) << 16 | u64::from(result(0))
    })
}

/// `dp4a` and `dp2a`.
pub fn dot_product(opcode: &str, it: &mut Instruction) -> Decoded {
    let (of_a, of_b) = (it.take_type()?, it.take_type()?);
    let (count, first_byte) = match (opcode, it.one_of(&["lo", "hi"])) {
        ("dp4a", None) => (4, 0),
        ("dp2a", Some(half)) => (2, if half == "lo" { 0 } else { 2 }),
        _ => return Err(Unknown::Form),
    };
    it.scalar(Type::B32, move |[a, b, c]| {
        let product = |number| part(of_a, 32 / count, a, number) * part(of_b, 8, b, first_byte + number);
        c.wrapping_add_signed((0..count).map(product).sum())
    })
}

/// `vabsdiff4`, which compilers use for `__vabsdiffu4` and `__vsadu4`. They no longer use the other video instructions.
pub fn byte_distances(it: &mut Instruction) -> Decoded {
    let (_, of_a, of_b, adds) = (it.take_type()?, it.take_type()?, it.take_type()?, it.flag("add"));
    it.scalar(Type::B32, move |[a, b, c]| {
        let distances =
            [0, 1, 2, 3].map(|number| part(of_a, 8, a, number).abs_diff(part(of_b, 8, b, number)));
        if adds {
            c.wrapping_add(distances.iter().sum())
        } else {
            u32::from_le_bytes(distances.map(|distance| distance as u8)).into()
        }
    })
}
