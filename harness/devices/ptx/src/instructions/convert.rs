//! `cvt`: conversions between types.

use rankle_kernels::float::Format;

use super::float::{Arithmetic, rounding_named};
use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::Trend;
use crate::syntax::Type;

pub fn convert(it: &mut Instruction) -> Decoded {
    let (to, from) = (it.take_type()?, it.take_type()?);
    let (target, source) = (to.int(), from.int());
    match (to.format(), from.format()) {
        (None, None) if it.flag("sat") => it.scalar(from, move |[a]| target.saturate(source.value(a))),
        // The register may be wider than the result, which is then extended.
        (None, None) => it.lanewise(from, Trend::Other, move |[a]| target.extend(source.extend(a))),
        (Some(format), None) => {
            let math = Arithmetic::take(it, format);
            it.require(to.bits == format.bits())?;
            it.scalar(from, move |[a]| {
                math.write(format.value(format.encode_integer(source.value(a), math.rounding)))
            })
        }
        (None, Some(format)) => {
            let rounding = it.take(|word| rounding_named(word.strip_suffix('i')?)).ok_or(Unknown::Form)?;
            // The result saturates with or without `.sat`.
            let math = Arithmetic::take(it, format);
            let of_nan =
                if format == Format::F64 || to.bits == 64 { target.extend(1 << (to.bits - 1)) } else { 0 };
            it.scalar(from, move |[a]| match math.read(a) {
                value if value.is_nan() => of_nan,
                value => target.saturate(rounding.to_integer(value) as i128),
            })
        }
        (Some(to_format), Some(from_format)) => between_floats(it, (to, to_format), (from, from_format)),
    }
}

fn between_floats(
    it: &mut Instruction,
    (to, to_format): (Type, Format),
    (from, from_format): (Type, Format),
) -> Decoded {
    let to_integer = it.take(|word| rounding_named(word.strip_suffix('i')?));
    let greatest = if it.flag("satfinite") { to_format.greatest() } else { f64::INFINITY };
    let taken = Arithmetic::take(it, to_format);
    // Here `.ftz` concerns only single precision.
    let writer = Arithmetic { flushes: taken.flushes && to_format == Format::F32, ..taken };
    let reader =
        Arithmetic { flushes: taken.flushes && from_format == Format::F32, ..Arithmetic::plain(from_format) };
    let convert = move |bits: u64| {
        let value = reader.read(bits).clamp(-greatest, greatest);
        writer.write(to_integer.map_or(value, |rounding| rounding.to_integer(value)))
    };
    let pair = move |upper: u64, lower: u64| convert(upper) << to_format.bits() | convert(lower);
    match (to.bits > to_format.bits(), from.bits > from_format.bits()) {
        (false, false) => it.scalar(from, move |[a]| convert(a)),
        (true, false) => it.scalar(from, move |[upper, lower]| pair(upper, lower)),
        (true, true) => it.scalar(from, move |[a]| pair(a >> from_format.bits(), a)),
        (false, true) => Err(Unknown::Form),
    }
}
