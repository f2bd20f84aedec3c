//! Comparisons, whose opcodes have a bit for each of less, equal, greater and unordered.

use rankle_kernels::float::Format;

use super::formula::{Half, Source, each, once};
use super::{Operation, ScalarFormula, VectorFormula};
use crate::instruction::Trend;
use crate::operand::Type;

const OF_INTEGERS: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
const OF_FLOATS: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];

/// The relations of the scalar unit, in the order of its opcodes.
const SCALAR_RELATIONS: [u32; 6] = [2, 5, 4, 6, 1, 3];

/// Whether a vector comparison also sets EXEC.
pub fn sets_exec(opcode: u32) -> bool {
    if opcode < 0x20 { opcode & 1 != 0 } else { opcode & 0x10 != 0 }
}

pub fn vector(opcode: u32) -> Option<Operation<VectorFormula>> {
    let (of_floats, of_integers) = (opcode & 15, opcode & 7);
    let (float, integer) = (OF_FLOATS[of_floats as usize], OF_INTEGERS[of_integers as usize]);
    let (operation, relation, suffix) = match (opcode, opcode & 8 != 0) {
        (0x10 | 0x11, _) => {
            (each("", |a: f32, b: u32| class(a.to_bits().into(), Format::F32, b)), "class", "_f32")
        }
        (0x12 | 0x13, _) => (each("", |a: f64, b: u32| class(a.to_bits(), Format::F64, b)), "class", "_f64"),
        (0x14 | 0x15, _) => (each("", |a: u16, b: u32| class(a.into(), Format::F16, b)), "class", "_f16"),
        (0x20..0x40, _) => (of_lanes::<Half>(of_floats), float, "_f16"),
        (0x40..0x60, _) => (of_lanes::<f32>(of_floats), float, "_f32"),
        (0x60..0x80, _) => (of_lanes::<f64>(of_floats), float, "_f64"),
        (0xa0..0xc0, false) => (of_lanes::<i16>(of_integers), integer, "_i16"),
        (0xa0..0xc0, true) => (of_lanes::<u16>(of_integers), integer, "_u16"),
        (0xc0..0xe0, false) => (of_lanes::<i32>(of_integers), integer, "_i32"),
        (0xc0..0xe0, true) => (of_lanes::<u32>(of_integers), integer, "_u32"),
        (0xe0.., false) => (of_lanes::<i64>(of_integers), integer, "_i64"),
        (0xe0.., true) => (of_lanes::<u64>(of_integers), integer, "_u64"),
        _ => return None,
    };
    Some(operation.named([if sets_exec(opcode) { "v_cmpx_" } else { "v_cmp_" }, relation, suffix]))
}

/// A comparison of the scalar unit, by its opcode in the encoding SOPC.
pub fn scalar(prefix: &'static str, opcode: u32) -> Option<Operation<ScalarFormula>> {
    let relation = SCALAR_RELATIONS[opcode as usize % 6];
    let (operation, suffix) = match opcode {
        0..6 => (once("", move |a: i32, b: i32| holds(relation, a, b)), "_i32"),
        6..12 => (once("", move |a: u32, b: u32| holds(relation, a, b)), "_u32"),
        18 | 19 => (once("", move |a: u64, b: u64| holds(relation, a, b)), "_u64"),
        _ => return None,
    };
    Some(Operation {
        trend: Trend::Comparison,
        ..operation.named([prefix, OF_FLOATS[relation as usize], suffix])
    })
}

fn of_lanes<T: Source + PartialOrd + 'static>(relation: u32) -> Operation<VectorFormula> {
    let is_counter = matches!(T::TYPE, Type::Int32 | Type::Signed64 | Type::Unsigned64);
    let trend = if is_counter { Trend::Comparison } else { Trend::Other };
    Operation { trend, ..each("", move |a: T, b: T| holds(relation, a, b)) }
}

#[inline(always)]
fn holds<T: PartialOrd>(relation: u32, a: T, b: T) -> bool {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let unordered = !(less | equal | greater);
    let wanted = |bit: u32| relation & bit != 0;
    less & wanted(1) | equal & wanted(2) | greater & wanted(4) | unordered & wanted(8)
}

/// `classes` has bits for signalling and quiet NaNs, and then for each class of numbers from the lowest to the highest.
fn class(bits: u64, format: Format, classes: u32) -> bool {
    let value = format.value(bits);
    let from_zero = match value {
        _ if value.is_nan() => return classes >> u32::from(format.is_quiet(bits)) & 1 != 0,
        0.0 => 0,
        _ if format.flush(bits) != bits => 1,
        _ if value.is_finite() => 2,
        _ => 3,
    };
    classes >> (if bits & format.sign() == 0 { 6 + from_zero } else { 5 - from_zero }) & 1 != 0
}
