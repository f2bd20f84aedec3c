//! The vector unit's operations on floats.
//!
//! They round to the nearest and keep subnormal numbers, which is the mode that HIP compiles for. Where the hardware
//! approximates, as for a reciprocal, they give the rounded exact result.

use std::f64::consts::TAU;

use libm::{frexp, ldexp};
use rankle_kernels::float::{Format, Rounding, sum_for_rounding};

use super::formula::{Half, Outcome, Source, each};
use super::{Operation, VectorFormula};

type Vector = Operation<VectorFormula>;

/// A format whose rarer operations are done on `f64`, so that all of them share their code.
trait Float: Source + Outcome + 'static {
    const SUFFIX: &'static str;
    /// The greatest number below one.
    const BELOW_ONE: f64;
    fn widen(self) -> f64;
    fn narrow(value: f64) -> Self;
}

macro_rules! floats {
    ($($float:ty: $suffix:literal, $digits:literal, $widen:expr, $narrow:expr;)*) => {$(
        impl Float for $float {
            const SUFFIX: &'static str = $suffix;
            const BELOW_ONE: f64 = 1.0 - 1.0 / (1u64 << $digits) as f64;
            fn widen(self) -> f64 {
                ($widen as fn(Self) -> f64)(self)
            }
            fn narrow(value: f64) -> Self {
                ($narrow as fn(f64) -> Self)(value)
            }
        }
    )*};
}

floats! {
    Half: "_f16", 11, |value| value.0, Half;
    f32: "_f32", 24, f64::from, |value| value as f32;
    f64: "_f64", 53, |value| value, |value| value;
}

pub fn operation(opcode: u32) -> Option<Vector> {
    arithmetic(opcode).or_else(|| function(opcode)).or_else(|| conversion(opcode))
}

fn arithmetic(opcode: u32) -> Option<Vector> {
    Some(match opcode {
        0x101 => each("v_add_f32", |a: f32, b: f32| a + b),
        0x102 => each("v_sub_f32", |a: f32, b: f32| a - b),
        0x103 => each("v_subrev_f32", |a: f32, b: f32| b - a),
        0x104 => each("v_fmac_f64", f64::mul_add).accumulating(),
        0x105 => each("v_mul_f32", |a: f32, b: f32| a * b),
        0x10a => binary::<f32>("v_min", least),
        0x10b => binary::<f32>("v_max", greatest),
        0x116 => each("v_mac_f32", unfused).accumulating(),
        0x117 => each("v_madmk_f32", unfused),
        0x118 => each("v_madak_f32", unfused),
        0x11f => binary::<Half>("v_add", |a, b| a + b),
        0x120 => binary::<Half>("v_sub", |a, b| a - b),
        0x121 => binary::<Half>("v_subrev", |a, b| b - a),
        0x122 => binary::<Half>("v_mul", |a, b| a * b),
        0x12d => binary::<Half>("v_max", greatest),
        0x12e => binary::<Half>("v_min", least),
        0x133 => each("v_ldexp_f16", |a: Half, b: i16| Half(ldexp(a.0, b.into()))),
        0x137 => each("v_dot2c_f32_f16", dot_of_halves).accumulating(),
        0x13b => each("v_fmac_f32", f32::mul_add).accumulating(),
        0x1c1 => each("v_mad_f32", unfused),
        0x1cb => each("v_fma_f32", f32::mul_add),
        0x1cc => each("v_fma_f64", f64::mul_add),
        0x1d0 => ternary::<f32>("v_min3", |a, b, c| least(least(a, b), c)),
        0x1d3 => ternary::<f32>("v_max3", |a, b, c| greatest(greatest(a, b), c)),
        0x1d6 => ternary::<f32>("v_med3", median),
        // A division is a fixed sequence that scales its operands, refines a reciprocal, and ends in a fix-up that is
        // given both operands again. Here that last step divides, so the steps before need not scale.
        0x1de => ternary::<f32>("v_div_fixup", quotient),
        0x1df => ternary::<f64>("v_div_fixup", quotient),
        0x1e0 => each("v_div_scale_f32", |a: f32, _: f32, _: f32| (a, false)),
        0x1e1 => each("v_div_scale_f64", |a: f64, _: f64, _: f64| (a, false)),
        0x1e2 => each("v_div_fmas_f32", f32::mul_add),
        0x1e3 => each("v_div_fmas_f64", f64::mul_add),
        0x1ee => ternary::<Half>("v_fma_legacy", fused),
        0x1ef => ternary::<Half>("v_div_fixup_legacy", quotient),
        0x1f4 => ternary::<Half>("v_min3", |a, b, c| least(least(a, b), c)),
        0x1f7 => ternary::<Half>("v_max3", |a, b, c| greatest(greatest(a, b), c)),
        0x1fa => ternary::<Half>("v_med3", median),
        0x206 => ternary::<Half>("v_fma", fused),
        0x207 => ternary::<Half>("v_div_fixup", quotient),
        0x280 => each("v_add_f64", |a: f64, b: f64| a + b),
        0x281 => each("v_mul_f64", |a: f64, b: f64| a * b),
        0x282 => binary::<f64>("v_min", least),
        0x283 => binary::<f64>("v_max", greatest),
        0x284 => each("v_ldexp_f64", ldexp),
        0x288 => each("v_ldexp_f32", |a: f32, b: i32| ldexp(a.into(), b) as f32),
        0x2a1 => binary::<f32>("v_mul_legacy", |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        _ => return None,
    })
}

fn function(opcode: u32) -> Option<Vector> {
    let reciprocal_root: fn(f64) -> f64 = |a| a.sqrt().recip();
    // Angles are in turns.
    let [sine, cosine]: [fn(f64) -> f64; 2] = [|a| (a.fract() * TAU).sin(), |a| (a.fract() * TAU).cos()];
    Some(match opcode {
        0x157 => unary::<f64>("v_trunc", f64::trunc),
        0x158 => unary::<f64>("v_ceil", f64::ceil),
        0x159 => unary::<f64>("v_rndne", f64::round_ties_even),
        0x15a => unary::<f64>("v_floor", f64::floor),
        0x15b => unary::<f32>("v_fract", fraction::<f32>),
        0x15c => unary::<f32>("v_trunc", f64::trunc),
        0x15d => unary::<f32>("v_ceil", f64::ceil),
        0x15e => unary::<f32>("v_rndne", f64::round_ties_even),
        0x15f => unary::<f32>("v_floor", f64::floor),
        0x160 => unary::<f32>("v_exp", f64::exp2),
        0x161 => unary::<f32>("v_log", f64::log2),
        0x162 => unary::<f32>("v_rcp", f64::recip),
        0x163 => unary::<f32>("v_rcp_iflag", f64::recip),
        0x164 => unary::<f32>("v_rsq", reciprocal_root),
        0x165 => unary::<f64>("v_rcp", f64::recip),
        0x166 => unary::<f64>("v_rsq", reciprocal_root),
        0x167 => unary::<f32>("v_sqrt", f64::sqrt),
        0x168 => unary::<f64>("v_sqrt", f64::sqrt),
        0x169 => unary::<f32>("v_sin", sine),
        0x16a => unary::<f32>("v_cos", cosine),
        0x170 => each("v_frexp_exp_i32_f64", exponent),
        0x171 => unary::<f64>("v_frexp_mant", mantissa),
        0x172 => unary::<f64>("v_fract", fraction::<f64>),
        0x173 => each("v_frexp_exp_i32_f32", |a: f32| exponent(a.into())),
        0x174 => unary::<f32>("v_frexp_mant", mantissa),
        0x17d => unary::<Half>("v_rcp", f64::recip),
        0x17e => unary::<Half>("v_sqrt", f64::sqrt),
        0x17f => unary::<Half>("v_rsq", reciprocal_root),
        0x180 => unary::<Half>("v_log", f64::log2),
        0x181 => unary::<Half>("v_exp", f64::exp2),
        0x182 => unary::<Half>("v_frexp_mant", mantissa),
        0x183 => each("v_frexp_exp_i16_f16", |a: Half| exponent(a.0) as i16),
        0x184 => unary::<Half>("v_floor", f64::floor),
        0x185 => unary::<Half>("v_ceil", f64::ceil),
        0x186 => unary::<Half>("v_trunc", f64::trunc),
        0x187 => unary::<Half>("v_rndne", f64::round_ties_even),
        0x188 => unary::<Half>("v_fract", fraction::<Half>),
        0x189 => unary::<Half>("v_sin", sine),
        0x18a => unary::<Half>("v_cos", cosine),
        _ => return None,
    })
}

/// Like Rust's, conversions to integers saturate, and give zero for a NaN.
fn conversion(opcode: u32) -> Option<Vector> {
    Some(match opcode {
        0x143 => each("v_cvt_i32_f64", |a: f64| a as i32),
        0x144 => each("v_cvt_f64_i32", |a: i32| f64::from(a)),
        0x145 => each("v_cvt_f32_i32", |a: i32| a as f32),
        0x146 => each("v_cvt_f32_u32", |a: u32| a as f32),
        0x147 => each("v_cvt_u32_f32", |a: f32| a as u32),
        0x148 => each("v_cvt_i32_f32", |a: f32| a as i32),
        0x14a => each("v_cvt_f16_f32", |a: f32| Half(a.into())),
        0x14b => each("v_cvt_f32_f16", |a: Half| a.0 as f32),
        0x14c => each("v_cvt_rpi_i32_f32", |a: f32| (a + 0.5).floor() as i32),
        0x14d => each("v_cvt_flr_i32_f32", |a: f32| a.floor() as i32),
        0x14f => each("v_cvt_f32_f64", |a: f64| a as f32),
        0x150 => each("v_cvt_f64_f32", |a: f32| f64::from(a)),
        0x151..0x155 => {
            let byte = opcode - 0x151;
            each("", move |a: u32| f32::from((a >> (8 * byte)) as u8)).named([
                "v_cvt_f32_ubyte",
                ["0", "1", "2", "3"][byte as usize],
                "",
            ])
        }
        0x155 => each("v_cvt_u32_f64", |a: f64| a as u32),
        0x156 => each("v_cvt_f64_u32", |a: u32| f64::from(a)),
        0x179 => each("v_cvt_f16_u16", |a: u16| Half(a.into())),
        0x17a => each("v_cvt_f16_i16", |a: i16| Half(a.into())),
        0x17b => each("v_cvt_u16_f16", |a: Half| a.0 as u16),
        0x17c => each("v_cvt_i16_f16", |a: Half| a.0 as i16),
        0x296 => each("v_cvt_pkrtz_f16_f32", |a: f32, b: f32| {
            let [low, high] = [a, b].map(|value| Format::F16.encode(value.into(), Rounding::Zero) as u32);
            low | high << 16
        }),
        _ => return None,
    })
}

fn unary<T: Float>(name: &'static str, function: fn(f64) -> f64) -> Vector {
    each("", move |a: T| T::narrow(function(a.widen()))).named([name, T::SUFFIX, ""])
}

fn binary<T: Float>(name: &'static str, function: fn(f64, f64) -> f64) -> Vector {
    each("", move |a: T, b: T| T::narrow(function(a.widen(), b.widen()))).named([name, T::SUFFIX, ""])
}

fn ternary<T: Float>(name: &'static str, function: fn(f64, f64, f64) -> f64) -> Vector {
    each("", move |a: T, b: T, c: T| T::narrow(function(a.widen(), b.widen(), c.widen()))).named([
        name,
        T::SUFFIX,
        "",
    ])
}

/// A NaN is passed over, and a negative zero is less than a positive one.
fn least(a: f64, b: f64) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a).is_lt() { b } else { a }
}

fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        least(least(a, b), c)
    } else {
        greatest(least(a, b), least(greatest(a, b), c))
    }
}

fn quotient(_estimate: f64, denominator: f64, numerator: f64) -> f64 {
    numerator / denominator
}

/// For binary16, whose products are exact.
fn fused(a: f64, b: f64, c: f64) -> f64 {
    sum_for_rounding(a * b, c, Rounding::Nearest)
}

/// Rounds twice, and takes subnormal numbers for zero in any mode.
fn unfused(a: f32, b: f32, c: f32) -> f32 {
    let flush = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
    flush(flush(flush(a) * flush(b)) + flush(c))
}

pub fn dot_of_halves(a: u32, b: u32, sum: f32) -> f32 {
    let product =
        |shift: u32| Format::F16.value((a >> shift).into()) * Format::F16.value((b >> shift).into());
    (product(0) + product(16) + f64::from(sum)) as f32
}

fn fraction<T: Float>(value: f64) -> f64 {
    let fraction = value - value.floor();
    if fraction > T::BELOW_ONE { T::BELOW_ONE } else { fraction }
}

fn exponent(value: f64) -> i32 {
    if value.is_finite() { frexp(value).1 } else { 0 }
}

fn mantissa(value: f64) -> f64 {
    frexp(value).0
}
