//! Every value of the formats of 8 and 16 bits, against a list of their values.

use crate::kernel::evaluate;
use crate::table::check;

/// A format as the list of its magnitudes, whose indices are their bits.
struct Format {
    name: &'static str,
    sign: u64,
    /// The last one is the first that is too large, which stands for infinity or, in `e4m3`, for NaN.
    magnitudes: Vec<f64>,
}

impl Format {
    fn new(name: &'static str, exponent_bits: u32, fraction_bits: u32) -> Self {
        let (sign, steps) = (1 << (exponent_bits + fraction_bits), 1 << fraction_bits);
        let bias = (1 << (exponent_bits - 1)) - 1;
        let magnitude = |bits: i32| match (bits / steps, f64::from(bits % steps) / f64::from(steps)) {
            (0, fraction) => fraction * 2_f64.powi(1 - bias),
            (exponent, fraction) => (1.0 + fraction) * 2_f64.powi(exponent - bias),
        };
        let too_large = if name == "e4m3" { sign - 1 } else { sign - steps };
        Self { name, sign: sign as u64, magnitudes: (0..=too_large).map(magnitude).collect() }
    }

    fn all(&self) -> impl Iterator<Item = u64> + use<> {
        0..2 * self.sign
    }

    fn too_large(&self) -> usize {
        self.magnitudes.len() - 1
    }

    fn value(&self, bits: u64) -> f64 {
        let magnitude = match (bits % self.sign) as usize {
            index if index < self.too_large() => self.magnitudes[index],
            index if index == self.too_large() && self.name != "e4m3" => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign == 0 { magnitude } else { -magnitude }
    }

    fn round(&self, value: f64, mode: &str) -> u64 {
        if value.is_nan() {
            return self.sign - 1;
        }
        let finite = &self.magnitudes[..self.too_large()];
        let below = finite.partition_point(|&magnitude| magnitude <= value.abs()) - 1;
        let middle = self.magnitudes[below].midpoint(self.magnitudes[below + 1]);
        let away = match mode {
            _ if value.is_infinite() => true,
            _ if value.abs() == finite[below] => false,
            "rn" => value.abs() > middle || value.abs() == middle && below % 2 == 1,
            "rm" => value < 0.0,
            "rp" => value > 0.0,
            _ => false,
        };
        below as u64 + u64::from(away) + if value.is_sign_negative() { self.sign } else { 0 }
    }
}

fn halves() -> [Format; 2] {
    [Format::new("f16", 5, 10), Format::new("bf16", 8, 7)]
}

fn compare<const N: usize>(
    statement: &str,
    sources: &[[u64; N]],
    bits: u32,
    expected: impl Fn([u64; N]) -> u64,
) {
    for (&sources, result) in sources.iter().zip(evaluate(statement, sources)) {
        assert_eq!(result % (1 << bits), expected(sources), "{statement} of {sources:x?}");
    }
}

#[test]
fn each_half_converts_to_and_from_single_precision() {
    for format in halves() {
        let (name, all) = (format.name, Vec::from_iter(format.all().map(|bits| [bits])));
        compare(&format!("cvt.f32.{name} d, a;"), &all, 32, |[a]| match format.value(a) as f32 {
            value if value.is_nan() => 0x7FFF_FFFF,
            value => value.to_bits().into(),
        });

        let middles = format.magnitudes.windows(2).map(|pair| pair[0].midpoint(pair[1]) as f32);
        let near = middles.flat_map(|middle| [middle, -middle, middle.next_down(), -middle.next_up()]);
        let singles = format.all().map(|bits| format.value(bits) as f32).chain(near).chain([f32::MAX, 1e-45]);
        let singles = Vec::from_iter(singles.map(|single| [single.to_bits().into()]));
        for mode in ["rn", "rz", "rm", "rp"] {
            let expected = |[a]: [u64; 1]| format.round(f32::from_bits(a as u32).into(), mode);
            compare(&format!("cvt.{mode}.{name}.f32 d, a;"), &singles, 16, expected);
        }
    }
}

#[test]
fn each_byte_converts_to_and_from_half_precision() {
    let [half, _] = halves();
    for format in [Format::new("e4m3", 4, 3), Format::new("e5m2", 5, 2)] {
        let pairs = Vec::from_iter(half.all().map(|bits| [bits]));
        let widened = |bits: u64| half.round(format.value(bits % 256), "rn");
        let statement = format!("cvt.rn.f16x2.{}x2 d, a;", format.name);
        compare(&statement, &pairs, 32, |[a]| widened(a >> 8) << 16 | widened(a));

        let pairs = Vec::from_iter(half.all().map(|bits| [bits << 16 | bits ^ 0xFFFF]));
        let greatest = format.magnitudes[format.too_large() - 1];
        let narrowed = |bits: u64| format.round(half.value(bits % 65_536).clamp(-greatest, greatest), "rn");
        let statement = format!("cvt.rn.satfinite.{}x2.f16x2 d, a;", format.name);
        compare(&statement, &pairs, 16, |[a]| narrowed(a >> 16) << 8 | narrowed(a));
    }
}

/// An `f64` has so many more digits that rounding twice does no harm here.
#[test]
fn each_half_is_added_and_multiplied() {
    type Host = fn(f64, f64) -> f64;

    for format in halves() {
        // The lower partner is near in size, and the upper one anywhere.
        let sources = format.all().map(|a| [a << 16 | a, (a * 40_503 % 65_536) << 16 | a ^ (a * 73 % 4096)]);
        let sources = Vec::from_iter(sources);
        let cases: [(_, Host); 3] = [("add", |a, b| a + b), ("sub.rn", |a, b| a - b), ("mul", |a, b| a * b)];
        for (form, host) in cases {
            let part = |a: u64, b: u64| format.round(host(format.value(a), format.value(b)), "rn");
            compare(&format!("{form}.{} d, a, b;", format.name), &sources, 16, |[a, b]| part(a, b));
            let both = |[a, b]: [u64; 2]| part(a >> 16, b >> 16) << 16 | part(a, b);
            compare(&format!("{form}.{}x2 d, a, b;", format.name), &sources, 32, both);
        }
    }
}

#[test]
fn halves_take_the_modifiers_of_floats() {
    check(&[
        // 3 times 683 is a tie, which the smallest number breaks.
        ("fma.rn.f16", &[0x4200, 0x6156, 0], 0x6800),
        ("fma.rn.f16", &[0x4200, 0x6156, 1], 0x6801),
        // So is 7 times 37.
        ("fma.rn.bf16", &[0x40E0, 0x4214, 0], 0x4382),
        ("fma.rn.bf16", &[0x40E0, 0x4214, 0x8001], 0x4381),
        ("fma.rn.relu.f16x2", &[0x4000_4000, 0xC000_4000, 0x3C00_3C00], 0x0000_4500),
        ("fma.rn.relu.bf16", &[0x7F80, 0, 0], 0x7FFF),
        ("add.sat.f16x2", &[0x3C00_7E00, 0x3C00_3C00], 0x3C00_0000),
        ("mul.ftz.f16", &[0x8400, 0x3800], 0x8000),
        ("neg.f16x2", &[0x3C00_8000], 0xBC00_0000),
        ("neg.bf16", &[0x3F80], 0xBF80),
        ("abs.bf16x2", &[0xBF80_8001], 0x3F80_0001),
        ("abs.ftz.f16", &[0x8001], 0),
        ("min.f16x2", &[0x7E00_0000, 0x3C00_8000], 0x3C00_8000),
        ("max.bf16x2", &[0xBF80_3F80, 0xC000_4000], 0xBF80_4000),
        ("max.NaN.f16", &[0x3C00, 0x7E00], 0x7FFF),
        ("ex2.approx.f16x2", &[0xFC00_0000], 0x0000_3C00),
        ("tanh.approx.bf16", &[0xFF80], 0xBF80),
    ]);
}
