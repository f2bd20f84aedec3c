//! Comparisons.

use std::cmp::Ordering;

use rankle_kernels::float::{Format, Rounding};

use super::bits::boolean;
use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::{Action, LANES, Lanes, Mask, Operand, Trend, lanes_of};
use crate::syntax::{Argument, Type};

/// For which of less, equal, greater and unordered a comparison holds.
#[derive(Clone, Copy)]
struct Relation([bool; 4]);

impl Relation {
    fn named(name: &str) -> Option<Self> {
        let (ordered, unordered) = name.strip_suffix('u').map_or((name, false), |ordered| (ordered, true));
        let [less, equal, greater] = match ordered {
            "eq" => [false, true, false],
            "ne" => [true, false, true],
            "lt" | "lo" => [true, false, false],
            "le" | "ls" => [true, true, false],
            "gt" | "hi" => [false, false, true],
            "ge" | "hs" => [false, true, true],
            "num" => [true; 3],
            "nan" => return Some(Self([false, false, false, true])),
            _ => return None,
        };
        Some(Self([less, equal, greater, unordered]))
    }

    fn on_floats(self, format: Format, flushes: bool, a: u64, b: u64) -> bool {
        let value = |bits| format.value(if flushes { format.flush(bits) } else { bits });
        self.0[value(a).partial_cmp(&value(b)).map_or(3, |order: Ordering| (order as i8 + 1) as usize)]
    }
}

type Combine = fn(Mask, Mask) -> Mask;

/// Takes the boolean operation that a comparison may have. Also gives the first arguments, and the operation's predicate.
fn take_combination<'i, 'a>(
    it: &mut Instruction<'i, 'a, '_>,
) -> Decoded<(Combine, [&'i Argument<'a>; 3], Operand)> {
    match (it.take(boolean), it.arguments) {
        (None, [result, a, b]) => Ok((|holds, _| holds, [result, a, b], Operand::None)),
        (Some(combine), [result, a, b, c]) => Ok((combine, [result, a, b], it.function.predicate(c)?)),
        _ => Err(Unknown::Form),
    }
}

pub fn set_predicate(it: &mut Instruction) -> Decoded {
    let (relation, of) = (it.take(Relation::named).ok_or(Unknown::Form)?, it.take_type()?);
    let (flushes, (combine, [results, a, b], third)) = (it.flag("ftz"), take_combination(it)?);
    let results = match *results {
        Argument::Pair(p, q) => vec![Argument::Name(p, 0), Argument::Name(q, 0)],
        _ => vec![results.clone()],
    };
    let results: Vec<_> =
        results.iter().map(|p| it.function.result(p, Type::PREDICATE)).collect::<Decoded<_>>()?;
    let sources = [it.function.source(a, of)?, it.function.source(b, of)?, third];

    let int = of.int();
    let with_opposite = |holds: Mask| [holds, !holds];
    let (action, trend) = match (of.format(), relation.0) {
        (Some(format), _) => {
            let compare = move |a: &Lanes, b: &Lanes| {
                let part =
                    |shift| mask(a, b, |a, b| relation.on_floats(format, flushes, a >> shift, b >> shift));
                // Of a pair of numbers, the second predicate is about the upper one.
                if of.bits > format.bits() { [part(0), part(format.bits())] } else { with_opposite(part(0)) }
            };
            (setting(compare, combine), Trend::Other)
        }
        (None, [less, equal, greater, _]) => {
            // Each relation is one that holds for a single outcome, or its opposite.
            let opposite = if [less, equal, greater].iter().filter(|&&holds| holds).count() == 2 {
                Mask::MAX
            } else {
                0
            };
            let compare = move |a: &Lanes, b: &Lanes| {
                let holds = if less == greater {
                    mask(a, b, |a, b| (a ^ b) & int.mask == 0)
                } else {
                    let (a, b) = if less != equal { (a, b) } else { (b, a) };
                    mask(a, b, |a, b| int.rank(a) < int.rank(b))
                };
                with_opposite(holds ^ opposite)
            };
            (setting(compare, combine), Trend::Comparison(int))
        }
    };
    it.compute(action, trend, &results, &sources)
}

fn setting(
    compare: impl Fn(&Lanes, &Lanes) -> [Mask; 2] + Send + Sync + 'static,
    combine: Combine,
) -> Action {
    Box::new(move |machine, op| {
        let [a, b] = [0, 1].map(|index| machine.registers.values(op.sources[index]));
        let (outcomes, third) = (compare(a, b), machine.registers.predicate(op.sources[2]));
        machine.set_predicate(op.results[0], combine(outcomes[0], third));
        machine.set_predicate(op.results[1], combine(outcomes[1], third));
        Ok(())
    })
}

#[inline(always)]
fn mask(a: &Lanes, b: &Lanes, holds: impl Fn(u64, u64) -> bool) -> Mask {
    (0..LANES).rev().fold(0, |mask, lane| mask << 1 | Mask::from(holds(a[lane], b[lane])))
}

/// Gives 1.0 for a float result, and all ones for an integer.
pub fn set(it: &mut Instruction) -> Decoded {
    let relation = it.take(Relation::named).ok_or(Unknown::Form)?;
    let (to, from, flushes) = (it.take_type()?, it.take_type()?, it.flag("ftz"));
    it.require(to.bits >= 16 && from.bits >= 16)?;
    let count = from.format().map_or(1, |format| from.bits / format.bits());
    let (int, part_bits) = (from.int(), to.bits / count);
    let yes =
        to.format().map_or(u64::MAX >> (64 - part_bits), |format| format.encode(1.0, Rounding::Nearest));
    let holds = move |a: u64, b: u64| match from.format() {
        Some(format) => relation.on_floats(format, flushes, a, b),
        None => relation.0[(int.rank(a).cmp(&int.rank(b)) as i8 + 1) as usize],
    };
    let (combine, [result, a, b], third) = take_combination(it)?;
    let action: Action = Box::new(move |machine, op| {
        let [a, b] = [0, 1].map(|index| machine.registers.values(op.sources[index]));
        let mut values = [0; LANES];
        for part in 0..count {
            let shift = part * from.bits / count;
            let outcomes = mask(a, b, |a, b| holds(a >> shift, b >> shift));
            for lane in lanes_of(combine(outcomes, machine.registers.predicate(op.sources[2]))) {
                values[lane] |= yes << (part * part_bits);
            }
        }
        machine.set_values(op.results[0], &values);
        Ok(())
    });
    let sources = [it.function.source(a, from)?, it.function.source(b, from)?, third];
    let result = it.function.result(result, to)?;
    it.compute(action, Trend::Other, &[result], &sources)
}

/// `testp`, for which zero is a normal number.
pub fn test_class(it: &mut Instruction) -> Decoded {
    let test = it.take(|class| {
        Some::<fn(f64, bool) -> bool>(match class {
            "finite" => |value, _| value.is_finite(),
            "infinite" => |value, _| value.is_infinite(),
            "number" => |value, _| !value.is_nan(),
            "notanumber" => |value, _| value.is_nan(),
            "normal" => |value, is_subnormal| value.is_finite() && !is_subnormal,
            "subnormal" => |_, is_subnormal| is_subnormal,
            _ => return None,
        })
    });
    let ([result, a], of) = (it.exactly()?, it.take_type()?);
    let (test, format) = test.zip(of.format()).ok_or(Unknown::Form)?;
    let holds = move |bits, _| {
        let value = format.value(bits);
        test(value, value != 0.0 && format.value(format.flush(bits)) == 0.0)
    };
    let (result, source) = (it.function.result(result, Type::PREDICATE)?, it.function.source(a, of)?);
    it.compute(
        setting(move |a, b| [mask(a, b, holds); 2], |holds, _| holds),
        Trend::Other,
        &[result],
        &[source],
    )
}
