//! Comparisons and tests.

use crate::kernel::evaluate;
use crate::table::{NAN, check, d, s};

/// Checks `setp` and `set` on each pair of `values`.
fn check_pairs<T: Copy>(relation: &str, of: &str, values: &[(T, u64)], holds: impl Fn(T, T) -> bool) {
    let pairs = Vec::from_iter(values.iter().flat_map(|a| values.iter().map(move |b| (a, b))));
    let sources = Vec::from_iter(pairs.iter().map(|(a, b)| [a.1, b.1]));
    let expected = pairs.iter().map(|(a, b)| if holds(a.0, b.0) { 0xFFFF_FFFF_0000_0001 } else { 0 });
    let body = format!(
        "setp.{relation}.{of} p, a, b; selp.u32 c, 1, 0, p; set.{relation}.u32.{of} e, a, b; mov.b64 d, {{c, e}};"
    );
    assert_eq!(evaluate(&body, &sources), Vec::from_iter(expected), "{relation}.{of}");
}

type Relation<T> = (&'static str, &'static str, fn(T, T) -> bool);

/// Each relation's name, its name for unsigned integers, and its meaning.
fn relations<T: PartialOrd>() -> [Relation<T>; 6] {
    [
        ("eq", "eq", |a, b| a == b),
        ("ne", "ne", |a, b| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
        ("lt", "lo", |a, b| a < b),
        ("le", "ls", |a, b| a <= b),
        ("gt", "hi", |a, b| a > b),
        ("ge", "hs", |a, b| a >= b),
    ]
}

#[test]
fn integers_compare_as_on_the_host() {
    for bits in [16, 32, 64] {
        let half = 1_i128 << (bits - 1);
        // Each value comes twice, with different bits above its width.
        let with_bits = |values: [i128; 4]| {
            values.map(|value| [(value, value as u64), (value, (value ^ 5 << bits) as u64)]).concat()
        };
        let (signed, unsigned) = (with_bits([-half, -1, 0, half - 1]), with_bits([0, 1, half, 2 * half - 1]));
        for (name, unsigned_name, holds) in relations() {
            check_pairs(name, &format!("s{bits}"), &signed, holds);
            check_pairs(name, &format!("u{bits}"), &unsigned, holds);
            check_pairs(unsigned_name, &format!("u{bits}"), &unsigned, holds);
        }
    }
}

#[test]
fn floats_compare_as_on_the_host() {
    let values = [f32::NEG_INFINITY, -1.0, -0.0, 0.0, 1e-40, 1.0, f32::NAN];
    let singles = values.map(|value| (value, s(value) as u64));
    let doubles = values.map(|value| (value, d(value.into()) as u64));
    let zipped = |bits: [u64; 7]| std::array::from_fn(|index| (values[index], bits[index]));
    let halves = zipped([0xFC00, 0xBC00, 0x8000, 0, 1, 0x3C00, 0x7E00]);
    let bfloats = zipped([0xFF80, 0xBF80, 0x8000, 0, 1, 0x3F80, 0x7FC0]);
    let unordered = |a: f32, b: f32| a.is_nan() || b.is_nan();
    for (of, values) in [("f32", singles), ("f64", doubles), ("f16", halves), ("bf16", bfloats)] {
        for (name, _, holds) in relations() {
            check_pairs(name, of, &values, holds);
            check_pairs(&format!("{name}u"), of, &values, |a, b| holds(a, b) || unordered(a, b));
        }
        check_pairs("nan", of, &values, unordered);
        check_pairs("num", of, &values, |a, b| !unordered(a, b));
    }
}

#[test]
fn a_comparison_combines_with_a_predicate() {
    for (statement, expected) in [
        ("setp.ne.u32 p|q, a, 0;", [0b10, 0b10, 0b01, 0b01]),
        ("setp.ne.and.u32 p|q, a, 0, q;", [0b00, 0b10, 0b00, 0b01]),
        ("setp.ne.or.u32 p|q, a, 0, !q;", [0b11, 0b10, 0b11, 0b01]),
        ("setp.ne.xor.b32 p|q, a, 0, q;", [0b10, 0b01, 0b01, 0b10]),
        ("set.ne.and.u32.u32 c, a, 0, !q; setp.eq.s32 p|_, c, -1;", [0b00, 0b10, 0b01, 0b10]),
        ("mov.b32 c, {a, b}; setp.eq.f16x2 p|q, c, 0;", [0b11, 0b01, 0b10, 0b00]),
    ] {
        let body = format!("setp.ne.u32 q, b, 0; {statement} selp.u64 d, 1, 0, p; @q add.u64 d, d, 2;");
        assert_eq!(evaluate(&body, &[[0, 0], [0, 1], [1, 0], [1, 1]]), expected, "{statement}");
    }
}

#[test]
fn results_have_the_type_that_is_asked_for() {
    check(&[
        ("setp.eq.ftz.f32", &[s(1e-40), s(-1e-41)], 1),
        ("setp.gt.ftz.f16", &[1, 0], 0),
        ("set.lt.f32.s32", &[-1, 0], s(1.0)),
        ("set.gt.ftz.s32.f32", &[s(1e-40), 0], 0),
        ("set.gt.f16.f16", &[0x3C00, 0], 0x3C00),
        ("set.gt.bf16.f32", &[s(1.0), 0], 0x3F80),
        ("set.gt.u16.f16", &[0x3C00, 0], 0xFFFF),
        ("set.gt.f16x2.f16x2", &[0x3C00_BC00, 0], 0x3C00_0000),
        ("set.ltu.u32.bf16x2", &[0x3F80_7FC0, 0], 0x0000_FFFF),
    ]);
}

#[test]
fn floats_are_classified() {
    check(&[
        ("testp.finite.f32", &[s(f32::MAX)], 1),
        ("testp.finite.f32", &[NAN], 0),
        ("testp.finite.f64", &[d(f64::INFINITY)], 0),
        ("testp.infinite.f32", &[s(f32::NEG_INFINITY)], 1),
        ("testp.infinite.f64", &[d(f64::NAN)], 0),
        ("testp.number.f32", &[s(f32::INFINITY)], 1),
        ("testp.number.f32", &[NAN], 0),
        ("testp.notanumber.f64", &[d(f64::NAN)], 1),
        ("testp.notanumber.f64", &[0], 0),
        ("testp.normal.f32", &[s(-0.0)], 1),
        ("testp.normal.f32", &[s(f32::MIN_POSITIVE)], 1),
        ("testp.normal.f32", &[s(1e-40)], 0),
        ("testp.normal.f64", &[d(f64::INFINITY)], 0),
        ("testp.subnormal.f32", &[s(-1e-40)], 1),
        ("testp.subnormal.f64", &[d(1e-40)], 0),
        ("testp.subnormal.f64", &[0], 0),
    ]);
}
