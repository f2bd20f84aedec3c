//! Arithmetic in single and double precision.

use std::f32::consts::{FRAC_PI_2, SQRT_2};

use crate::kernel::evaluate;
use crate::table::{NAN, check, d, s};

const INFINITY: f32 = f32::INFINITY;
const SUBNORMAL: f32 = 1e-40;

/// Edge values, and numbers of all sizes whose bits have no pattern.
fn doubles() -> Vec<f64> {
    let edges = [0.0, 1.0, 3.0, 0.1, 1e-40, 3e38, 5e-324, f64::MAX, f64::INFINITY, f64::NAN];
    let others = (1..12).map(|power| 1.234_567_890_123_f64.powi(power * power * power - 200));
    edges.into_iter().chain(others).flat_map(|value| [value, -value]).collect()
}

fn triples<T: Copy>(values: &[T]) -> Vec<[T; 3]> {
    let pairs = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
    pairs.flat_map(|(a, b)| values.iter().map(move |&c| [a, b, c])).collect()
}

macro_rules! as_on_the_host {
    ($float:ident) => {{
        let sources = triples(&Vec::from_iter(doubles().into_iter().map(|value| value as $float)));
        let bits = Vec::from_iter(sources.iter().map(|sources| sources.map(|value| value.to_bits().into())));
        let cases: [(_, _, fn([$float; 3]) -> $float); 9] = [
            ("add", "a, b", |[a, b, _]| a + b),
            ("add.rn", "a, b", |[a, b, _]| a + b),
            ("sub", "a, b", |[a, b, _]| a - b),
            ("mul", "a, b", |[a, b, _]| a * b),
            ("div.rn", "a, b", |[a, b, _]| a / b),
            ("fma.rn", "a, b, c", |[a, b, c]| a.mul_add(b, c)),
            ("mad.rn", "a, b, c", |[a, b, c]| a.mul_add(b, c)),
            ("rcp.rn", "a", |[a, ..]| 1.0 / a),
            ("sqrt.rn", "a", |[a, ..]| a.sqrt()),
        ];
        for (form, operands, host) in cases {
            let statement = format!("{form}.{} d, {operands};", stringify!($float));
            for (&sources, result) in sources.iter().zip(evaluate(&statement, &bits)) {
                let (result, expected) = ($float::from_bits(result as _), host(sources));
                let same = result.to_bits() == expected.to_bits() || result.is_nan() && expected.is_nan();
                assert!(same, "{statement} of {sources:?} gives {result:?}, not {expected:?}");
            }
        }
    }};
}

#[test]
fn rounding_to_the_nearest_is_as_on_the_host() {
    as_on_the_host!(f32);
    as_on_the_host!(f64);
}

/// The sources are whole numbers, so that the exact result is an `i128`.
macro_rules! in_each_direction {
    ($float:ident) => {{
        let whole = doubles().into_iter().map(|value| (value as $float).round());
        let whole = whole.chain([1, 3, 7].map(|less| ((1_u64 << $float::MANTISSA_DIGITS) - less) as $float));
        let sources = triples(&Vec::from_iter(whole.filter(|value| (1.0..1e18).contains(&value.abs()))));
        let bits = Vec::from_iter(sources.iter().map(|sources| sources.map(|value| value.to_bits().into())));
        let cases: [(_, _, fn([i128; 3]) -> i128); 4] = [
            ("add", "a, b", |[a, b, _]| a + b),
            ("sub", "a, b", |[a, b, _]| a - b),
            ("mul", "a, b", |[a, b, _]| a * b),
            ("fma", "a, b, c", |[a, b, c]| a * b + c),
        ];
        for ((opcode, operands, host), mode) in
            cases.iter().flat_map(|it| ["rz", "rm", "rp"].map(|mode| (it, mode)))
        {
            let statement = format!("{opcode}.{mode}.{} d, {operands};", stringify!($float));
            for (&sources, result) in sources.iter().zip(evaluate(&statement, &bits)) {
                let exact = host(sources.map(|value| value as i128));
                let (nearest, down) = (exact as $float, mode == "rm" || mode == "rz" && exact > 0);
                let expected = match (nearest as i128 - exact, down) {
                    (1.., true) => nearest.next_down(),
                    (..=-1, false) => nearest.next_up(),
                    _ => nearest,
                };
                assert_eq!($float::from_bits(result as _), expected, "{statement} of {sources:?}");
            }
        }
    }};
}

#[test]
fn sums_and_products_round_in_each_direction() {
    in_each_direction!(f32);
    in_each_direction!(f64);
}

#[test]
fn directed_rounding_holds_at_the_edges() {
    check(&[
        ("add.rp.f32", &[s(1.0), 1], s(1.0) + 1),
        ("sub.rz.f32", &[s(1.0), 1], s(1.0) - 1),
        ("add.rz.f32", &[s(f32::MAX), s(f32::MAX)], s(f32::MAX)),
        ("add.rp.f32", &[s(f32::MAX), 1], s(INFINITY)),
        ("add.rz.f32", &[s(INFINITY), s(1.0)], s(INFINITY)),
        ("sub.rm.f32", &[s(1.0), s(1.0)], s(-0.0)),
        ("sub.rp.f32", &[s(1.0), s(1.0)], 0),
        ("add.rm.f32", &[0, 0], 0),
        ("mul.rp.f32", &[1, 1], 1),
        ("mul.rp.f32", &[1, s(-0.25)], s(-0.0)),
        ("mul.rp.f32", &[s(f32::MAX), s(-2.0)], s(f32::MIN)),
        ("fma.rm.f32", &[1, s(-0.25), s(1.0)], s(1.0) - 1),
        // Rounded twice, this would be a tie that goes down.
        ("fma.rn.f32", &[s(4097.0), s(4097.0), s(1e-20)], s(16_785_410.0)),
        ("div.rz.f32", &[s(1.0), s(3.0)], 0x3EAA_AAAA),
        ("div.rm.f32", &[s(1.0), s(-3.0)], 0xBEAA_AAAB),
        ("rcp.rm.f32", &[s(3.0)], 0x3EAA_AAAA),
        ("sqrt.rp.f32", &[s(2.0)], 0x3FB5_04F4),
        ("sqrt.rp.f32", &[s(4.0)], s(2.0)),
        ("add.rp.f64", &[d(1e300), 1], d(1e300) + 1),
        ("sub.rz.f64", &[d(1.0), 1], d(1.0) - 1),
        ("add.rz.f64", &[d(f64::MAX), d(f64::MAX)], d(f64::MAX)),
        ("add.rp.f64", &[d(f64::MAX), 1], d(f64::INFINITY)),
        ("add.rz.f64", &[d(f64::INFINITY), d(1.0)], d(f64::INFINITY)),
        ("sub.rm.f64", &[d(1.0), d(1.0)], d(-0.0)),
        ("sub.rp.f64", &[d(1.0), d(1.0)], 0),
        ("add.rm.f64", &[0, 0], 0),
        ("mul.rm.f64", &[0, d(1.0)], 0),
        ("mul.rp.f64", &[1, 1], 1),
        ("mul.rm.f64", &[1, 1], 0),
        ("mul.rp.f64", &[1, d(-0.75)], d(-0.0)),
        ("mul.rp.f64", &[d(f64::MAX), d(f64::MIN)], d(f64::MIN)),
        ("fma.rm.f64", &[1, d(-5e-324), d(f64::MAX)], d(f64::MAX) - 1),
        ("fma.rm.f64", &[1, 1, 0], 0),
        ("fma.rm.f64", &[d(2.0), d(3.0), d(-6.0)], d(-0.0)),
        ("div.rz.f64", &[d(1.0), d(3.0)], 0x3FD5_5555_5555_5555),
        ("div.rm.f64", &[d(1.0), d(-3.0)], 0xBFD5_5555_5555_5556),
        ("div.rz.f64", &[d(1.0), 0], d(f64::INFINITY)),
        ("div.rz.f64", &[d(1.0), 1], d(f64::MAX)),
        ("div.rp.f64", &[d(1.0), d(f64::INFINITY)], 0),
        ("rcp.rp.f64", &[d(3.0)], 0x3FD5_5555_5555_5556),
        ("sqrt.rz.f64", &[d(2.0)], 0x3FF6_A09E_667F_3BCC),
        ("sqrt.rp.f64", &[d(2.0)], 0x3FF6_A09E_667F_3BCD),
        ("sqrt.rm.f64", &[d(-0.0)], d(-0.0)),
    ]);
}

#[test]
fn results_are_flushed_and_saturated() {
    check(&[
        ("add.f32", &[1, 1], 2),
        ("add.f32", &[s(INFINITY), s(-INFINITY)], NAN),
        ("add.ftz.f32", &[s(f32::MIN_POSITIVE), s(SUBNORMAL)], s(f32::MIN_POSITIVE)),
        ("mul.ftz.f32", &[s(f32::MIN_POSITIVE), s(-0.5)], s(-0.0)),
        ("fma.rn.ftz.f32", &[s(SUBNORMAL), s(1e30), 0], 0),
        ("div.rn.ftz.f32", &[s(1.0), s(-SUBNORMAL)], s(-INFINITY)),
        ("sqrt.rn.ftz.f32", &[s(-SUBNORMAL)], s(-0.0)),
        ("add.sat.f32", &[s(0.75), s(0.5)], s(1.0)),
        ("sub.sat.f32", &[s(0.5), s(0.75)], 0),
        ("mul.sat.f32", &[s(0.5), s(0.5)], s(0.25)),
        ("fma.rn.sat.f32", &[s(INFINITY), 0, 0], 0),
    ]);
}

#[test]
fn signs_and_extremes_treat_zeros_and_nan_as_the_manual_says() {
    check(&[
        ("neg.f32", &[0], s(-0.0)),
        ("neg.f64", &[d(-2.0)], d(2.0)),
        ("neg.ftz.f32", &[s(SUBNORMAL)], s(-0.0)),
        ("abs.f32", &[s(-SUBNORMAL)], s(SUBNORMAL)),
        ("abs.ftz.f32", &[s(-SUBNORMAL)], 0),
        ("abs.f64", &[d(-0.0)], 0),
        ("copysign.f32", &[s(-0.0), s(2.0)], s(-2.0)),
        ("copysign.f64", &[d(1.0), d(-2.0)], d(2.0)),
        ("min.f32", &[0, s(-0.0)], s(-0.0)),
        ("max.f32", &[s(-0.0), 0], 0),
        ("min.f32", &[NAN, s(2.0)], s(2.0)),
        ("max.f32", &[s(-2.0), s(-f32::NAN)], s(-2.0)),
        ("max.f32", &[s(f32::NAN), s(f32::NAN)], NAN),
        ("min.NaN.f32", &[s(2.0), s(f32::NAN)], NAN),
        ("max.NaN.f32", &[s(2.0), s(3.0)], s(3.0)),
        ("max.ftz.f32", &[s(SUBNORMAL), s(-1.0)], 0),
        ("min.f64", &[d(-1.0), d(-2.0)], d(-2.0)),
        ("max.f64", &[d(f64::NAN), d(-2.0)], d(-2.0)),
    ]);
}

#[test]
fn approximations_give_the_special_results_of_the_manual() {
    check(&[
        ("rcp.approx.f32", &[s(-0.0)], s(-INFINITY)),
        ("rcp.approx.ftz.f32", &[s(SUBNORMAL)], s(INFINITY)),
        ("rcp.approx.ftz.f64", &[1], d(f64::INFINITY)),
        ("div.approx.f32", &[s(3e38), s(1e38)], 0),
        ("div.approx.f32", &[s(INFINITY), s(1e38)], NAN),
        ("div.full.f32", &[s(1e38), s(1e38)], s(1.0)),
        ("sqrt.approx.f32", &[s(-1.0)], NAN),
        ("rsqrt.approx.f32", &[s(-0.0)], s(-INFINITY)),
        ("rsqrt.approx.f64", &[d(f64::INFINITY)], 0),
        ("sin.approx.f32", &[s(-0.0)], s(-0.0)),
        ("sin.approx.f32", &[s(INFINITY)], NAN),
        ("cos.approx.ftz.f32", &[s(SUBNORMAL)], s(1.0)),
        ("lg2.approx.f32", &[s(-0.0)], s(-INFINITY)),
        ("lg2.approx.ftz.f32", &[s(SUBNORMAL)], s(-INFINITY)),
        ("ex2.approx.f32", &[s(-INFINITY)], 0),
        ("ex2.approx.ftz.f32", &[s(-140.0)], 0),
        ("tanh.approx.f32", &[s(-INFINITY)], s(-1.0)),
    ]);
    for (statement, source, expected) in [
        ("rcp.approx.f32 d, a;", 8.0, 0.125),
        ("div.approx.f32 d, a, 4.0;", 6.0, 1.5),
        ("sqrt.approx.f32 d, a;", 2.0, SQRT_2),
        ("rsqrt.approx.f32 d, a;", 0.5, SQRT_2),
        ("sin.approx.f32 d, a;", FRAC_PI_2 / 3.0, 0.5),
        ("cos.approx.f32 d, a;", FRAC_PI_2 / 1.5, 0.5),
        ("lg2.approx.f32 d, a;", SQRT_2, 0.5),
        ("ex2.approx.f32 d, a;", 0.5, SQRT_2),
        ("tanh.approx.f32 d, a;", std::f32::consts::LN_2, 0.6),
    ] {
        let result = f32::from_bits(evaluate(statement, &[[s(source) as u64]])[0] as u32);
        assert!((result - expected).abs() < 2e-7, "{statement} of {source} gives {result}");
    }
}
