//! Floating-point arithmetic, in all formats.
//!
//! An approximate instruction gives the rounded exact result, which is within each error bound of the manual.

use rankle_kernels::float::{Format, Rounding, sum_for_rounding};

use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::Trend;
use crate::syntax::Type;

/// How an instruction reads its numbers and writes its result.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub format: Format,
    pub rounding: Rounding,
    /// `.ftz`: subnormal numbers count as zero.
    pub flushes: bool,
    /// `.sat`: the result is between 0 and 1.
    pub saturates: bool,
    /// `.relu`: the result is not negative.
    pub rectifies: bool,
}

impl Arithmetic {
    pub fn plain(format: Format) -> Self {
        Self { format, rounding: Rounding::Nearest, flushes: false, saturates: false, rectifies: false }
    }

    pub fn take(it: &mut Instruction, format: Format) -> Self {
        let rounding = it.take(rounding_named).unwrap_or(Rounding::Nearest);
        Self {
            format,
            rounding,
            flushes: it.flag("ftz"),
            saturates: it.flag("sat"),
            rectifies: it.flag("relu"),
        }
    }

    #[inline(always)]
    pub fn read(self, bits: u64) -> f64 {
        self.format.value(if self.flushes { self.format.flush(bits) } else { bits })
    }

    #[inline(always)]
    pub fn write(self, value: f64) -> u64 {
        let value = match value {
            _ if self.saturates && value > 0.0 => value.min(1.0),
            _ if self.saturates || self.rectifies && value <= 0.0 => 0.0,
            _ => value,
        };
        let bits = self.format.encode(value, self.rounding);
        if self.flushes { self.format.flush(bits) } else { bits }
    }

    pub fn add(self, a: f64, b: f64) -> f64 {
        match (self.format, self.rounding) {
            (Format::F64, Rounding::Nearest) => a + b,
            (Format::F64, directed) => directed.mul_add(a, 1.0, b),
            (_, rounding) => sum_for_rounding(a, b, rounding),
        }
    }

    /// How to round an operation on the `f64` that stand for its numbers. In a shorter format, `write` does the rounding.
    fn first_rounding(self) -> Rounding {
        if self.format == Format::F64 { self.rounding } else { Rounding::Nearest }
    }

    /// Applies `function` to a number of type `of`, or to each of a pair.
    #[inline(always)]
    pub fn apply<const N: usize>(
        self,
        of: Type,
        sources: [u64; N],
        function: impl Fn([f64; N]) -> f64,
    ) -> u64 {
        let part = |shift: u32| self.write(function(sources.map(|bits| self.read(bits >> shift)))) << shift;
        if of.bits > self.format.bits() { part(0) | part(self.format.bits()) } else { part(0) }
    }
}

pub fn rounding_named(name: &str) -> Option<Rounding> {
    Some(match name {
        "rn" => Rounding::Nearest,
        "rz" => Rounding::Zero,
        "rm" => Rounding::Down,
        "rp" => Rounding::Up,
        _ => return None,
    })
}

/// The lesser number, where -0 is below +0 and a NaN counts only if both are.
pub fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() { a } else { b }
}

pub fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

pub fn decode(opcode: &str, it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    let format = of.format().ok_or(Unknown::Form)?;
    let math = Arithmetic::take(it, format);
    let is_approximate = it.one_of(&["approx", "full"]) == Some("approx");
    let is_plain_single =
        format == Format::F32 && math.rounding == Rounding::Nearest && !math.flushes && !math.saturates;
    let signs =
        if of.bits > format.bits() { format.sign() << format.bits() | format.sign() } else { format.sign() };
    let mut binary = |function: fn(Arithmetic, f64, f64) -> f64| {
        it.scalar(of, move |sources| math.apply(of, sources, |[a, b]| function(math, a, b)))
    };
    match opcode {
        // Most reductions are this one.
        "add" if is_plain_single => it.lanewise(of, Trend::Other, |[a, b]| {
            let sum = f32::from_bits(a as u32) + f32::from_bits(b as u32);
            if sum.is_nan() { i32::MAX as u64 } else { sum.to_bits().into() }
        }),
        "add" => binary(Arithmetic::add),
        "sub" => binary(|math, a, b| math.add(a, -b)),
        "mul" => binary(|math, a, b| math.first_rounding().product(a, b)),
        // It multiplies by the reciprocal, which is flushed if it is subnormal.
        "div" if is_approximate => {
            binary(
                |_, a, b| {
                    if b.abs().recip() < f32::MIN_POSITIVE.into() { a * 0_f64.copysign(b) } else { a / b }
                },
            )
        }
        "div" => binary(|math, a, b| math.first_rounding().quotient(a, b)),
        "min" | "max" => {
            let (choose, keeps_nan) = (if opcode == "min" { minimum } else { maximum }, it.flag("NaN"));
            let choose = move |[a, b]: [f64; 2]| {
                if keeps_nan && (a.is_nan() || b.is_nan()) { f64::NAN } else { choose(a, b) }
            };
            it.scalar(of, move |sources| math.apply(of, sources, choose))
        }
        "fma" | "mad" => {
            // In the shorter formats the product is exact.
            let fused = move |[a, b, c]: [f64; 3]| {
                if format == Format::F64 { math.rounding.mul_add(a, b, c) } else { math.add(a * b, c) }
            };
            it.scalar(of, move |sources| math.apply(of, sources, fused))
        }
        "copysign" => it.scalar(of, move |[sign, magnitude]| sign & signs | magnitude & !signs),
        "neg" if !math.flushes => it.scalar(of, move |[a]| a ^ signs),
        "abs" if !math.flushes => it.scalar(of, move |[a]| a & !signs),
        _ => {
            let function = unary(opcode).ok_or(Unknown::Form)?;
            it.scalar(of, move |sources| math.apply(of, sources, |[a]| function(math.first_rounding(), a)))
        }
    }
}

fn unary(opcode: &str) -> Option<fn(Rounding, f64) -> f64> {
    Some(match opcode {
        "neg" => |_, a| -a,
        "abs" => |_, a| a.abs(),
        "rcp" => |rounding, a| rounding.quotient(1.0, a),
        "sqrt" => Rounding::root,
        "rsqrt" => |_, a| a.sqrt().recip(),
        "sin" => |_, a| a.sin(),
        "cos" => |_, a| a.cos(),
        "tanh" => |_, a| a.tanh(),
        "lg2" => |_, a| a.log2(),
        "ex2" => |_, a| a.exp2(),
        _ => return None,
    })
}
