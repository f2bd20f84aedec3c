//! `atom` and `red`.

use rankle_kernels::float::Format;
use rankle_kernels::{Direction, Extent, access};

use super::float::Arithmetic;
use super::memory::SCOPES;
use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::{Action, LANES, Trend, lanes_of};
use crate::run::spaces::{SHARED, window_of};
use crate::syntax::{Space, Type};

/// The new value, from the old one and up to two operands.
pub type Operation = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// Takes the modifier that names an operation on integers.
pub fn integer_operation(it: &mut Instruction, of: Type) -> Decoded<Operation> {
    let int = of.int();
    let names = ["add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"];
    Ok(match it.one_of(&names).ok_or(Unknown::Form)? {
        "add" => Box::new(|old, b, _| old.wrapping_add(b)),
        "and" => Box::new(|old, b, _| old & b),
        "or" => Box::new(|old, b, _| old | b),
        "xor" => Box::new(|old, b, _| old ^ b),
        "min" => Box::new(move |old, b, _| if int.rank(b) < int.rank(old) { b } else { old }),
        "max" => Box::new(move |old, b, _| if int.rank(b) > int.rank(old) { b } else { old }),
        "inc" => Box::new(move |old, b, _| if old >= int.rank(b) { 0 } else { old + 1 }),
        "dec" => Box::new(move |old, b, _| if old == 0 || old > int.rank(b) { b } else { old - 1 }),
        "exch" => Box::new(|_, b, _| b),
        _ => Box::new(move |old, b, c| if int.rank(old) == int.rank(b) { c } else { old }),
    })
}

fn float_sum(of: Type, format: Format, flushes: bool) -> Operation {
    let math = Arithmetic { flushes, ..Arithmetic::plain(format) };
    Box::new(move |old, b, _| math.apply(of, [old, b], |[old, b]| math.add(old, b)))
}

pub fn atomic(it: &mut Instruction, returns_old: bool) -> Decoded {
    let (space, of) = (it.take(Space::named), it.take_type()?);
    it.one_of(&["relaxed", "acquire", "release", "acq_rel"]);
    it.one_of(SCOPES);
    let (in_global, in_shared) = match of.format() {
        Some(format) if it.flag("add") => {
            it.flag("noftz");
            // Single precision flushes subnormal numbers, except in shared memory.
            (float_sum(of, format, format == Format::F32), Some(float_sum(of, format, false)))
        }
        Some(_) => return Err(Unknown::Form),
        None => (integer_operation(it, of)?, None),
    };
    let (results, rest) = it.arguments.split_at_checked(returns_old.into()).ok_or(Unknown::Form)?;
    it.require(matches!(rest.len(), 2 | 3) && of.bits >= 16)?;
    let results: Vec<_> =
        results.iter().map(|result| it.function.result(result, of)).collect::<Decoded<_>>()?;
    let (base, addressing) = it.function.address(&rest[0], space)?;
    let operands = rest[1..].iter().map(|operand| it.function.source(operand, of));
    let sources: Vec<_> = [Ok(base)].into_iter().chain(operands).collect::<Decoded<_>>()?;

    let action: Action = Box::new(move |machine, op| {
        let [bases, b, c] = [0, 1, 2].map(|index| machine.registers.values(op.sources[index]));
        let (mut old, mut recent, mut changed) = ([0; LANES], Extent::default(), false);
        for lane in lanes_of(machine.active) {
            let address = addressing.generic(bases[lane]);
            let operation = in_shared.as_ref().filter(|_| window_of(address) == SHARED).unwrap_or(&in_global);
            let new = |old| operation(old, b[lane], c[lane]);
            let place = machine.spaces.locate(&mut recent, lane, address, of.bytes(), Direction::Write)?;
            // SAFETY: `locate` has checked the place.
            old[lane] = unsafe { access::update(place, of.bytes(), &new) };
            changed |= new(old[lane]) & of.int().mask != old[lane];
        }
        let first = machine.first_lane();
        if !changed {
            machine.polling.polled(std::ptr::from_ref(op) as u64, bases[first], old[first]);
        } else if window_of(recent.start) == 0 {
            machine.polling.stored();
        }
        machine.set_values(op.results[0], &old);
        Ok(())
    });
    it.compute(action, Trend::Unpredictable, &results, &sources)
}
