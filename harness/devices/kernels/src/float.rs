//! Floating-point formats from 8 to 64 bits, with each of IEEE 754's ways to round.
//!
//! Every value of these formats is an `f64`. For formats of up to 32 bits, an `f64` also has enough digits that a
//! product, quotient or root can be rounded a second time with no harm; sums need [`sum_for_rounding`].

/// Which neighbour an inexact value becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The nearer one, and in a tie the even one.
    Nearest,
    /// The one nearer to zero.
    Zero,
    /// The lower one.
    Down,
    /// The higher one.
    Up,
}

impl Rounding {
    /// Rounds to a whole number.
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A binary format: a sign, an exponent and a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    /// IEEE 754's binary64.
    pub const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };
    /// IEEE 754's binary32.
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    /// IEEE 754's binary16.
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    /// bfloat16.
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    /// The 8-bit format with infinities.
    pub const E5M2: Self = Self { exponent_bits: 5, fraction_bits: 2 };
    /// The 8-bit format with no infinity, whose highest exponent holds numbers too.
    pub const E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3 };

    /// Its width.
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    /// Its sign bit.
    pub const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The greatest finite value.
    pub fn greatest(self) -> f64 {
        self.value(self.first_not_finite() - 1)
    }

    /// The value of the lowest bits of `bits`.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.value_of_small(bits),
        }
    }

    /// Rounds `value`. A NaN becomes the one with all bits but the sign, except in binary64, which keeps payloads.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            _ if value.is_nan() => self.sign() - 1,
            Self::F32 if rounding == Rounding::Nearest => (value as f32).to_bits().into(),
            _ if value.is_infinite() => self.sign_if(value < 0.0) | self.first_not_finite(),
            _ => {
                let (significand, exponent) = Self::F64.split(value.to_bits());
                self.round(value.is_sign_negative(), significand, exponent, rounding)
            }
        }
    }

    /// Rounds an integer of up to 64 bits and a sign.
    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(value < 0, value.unsigned_abs() as u64, 0, rounding)
    }

    /// Turns a subnormal number into the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if (bits & (self.sign() - 1)) >> self.fraction_bits == 0 { bits & self.sign() } else { bits }
    }

    /// Whether a NaN is a quiet one.
    pub fn is_quiet(self, bits: u64) -> bool {
        bits >> (self.fraction_bits - 1) & 1 == 1
    }

    fn sign_if(self, negative: bool) -> u64 {
        if negative { self.sign() } else { 0 }
    }

    /// The bits of infinity, or of NaN where there is none.
    fn first_not_finite(self) -> u64 {
        let all = self.sign() - 1;
        if self == Self::E4M3 { all } else { all >> self.fraction_bits << self.fraction_bits }
    }

    /// The power of two that the smallest subnormal number is.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    /// A finite magnitude, as an integer and the power of two by which it is multiplied.
    pub(crate) fn split(self, bits: u64) -> (u64, i32) {
        let magnitude = bits & (self.sign() - 1);
        let steps = (magnitude >> self.fraction_bits).saturating_sub(1);
        (magnitude - (steps << self.fraction_bits), self.least_exponent() + steps as i32)
    }

    fn value_of_small(self, bits: u64) -> f64 {
        let magnitude = match bits & (self.sign() - 1) {
            finite if finite < self.first_not_finite() => {
                let (significand, exponent) = self.split(bits);
                significand as i64 as f64 * f64::from_bits(((1023 + exponent) as u64) << 52)
            }
            other if other == self.first_not_finite() && self != Self::E4M3 => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds `significand` times two to the `exponent`.
    fn round(self, negative: bool, significand: u64, exponent: i32, rounding: Rounding) -> u64 {
        let Some(top) = significand.checked_ilog2() else {
            return self.sign_if(negative);
        };
        // The power of two of the result's last digit.
        let last = (exponent + top as i32 - self.fraction_bits as i32).max(self.least_exponent());
        // A fixed-point number in units of that digit. What is far below it only has to stay above zero.
        let scaled = u32::try_from(64 + exponent - last).map_or(1, |shift| u128::from(significand) << shift);
        let (kept, dropped) = ((scaled >> 64) as u64, scaled as u64);
        let away = matches!((rounding, negative), (Rounding::Down, true) | (Rounding::Up, false));
        let up = match rounding {
            Rounding::Nearest => dropped > 1 << 63 || dropped == 1 << 63 && kept & 1 == 1,
            _ => away && dropped > 0,
        };
        // The leading digit, and a carry out of the fraction, each add one to the exponent.
        let magnitude =
            (((last - self.least_exponent()) as u64) << self.fraction_bits) + kept + u64::from(up);
        let limit = self.first_not_finite() - u64::from(!away && rounding != Rounding::Nearest);
        self.sign_if(negative) | magnitude.min(limit)
    }
}

/// Adds two numbers so that rounding the sum to at most 32 bits gives what rounding the exact sum would.
///
/// An inexact sum becomes its odd neighbour, which lies on the same side of every shorter number as the exact one.
#[inline]
pub fn sum_for_rounding(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    if sum == 0.0 && rounding == Rounding::Down {
        // In this direction, opposite numbers cancel to a negative zero.
        return -(-a - b);
    }
    let part_of_b = sum - a;
    let error = (a - (sum - part_of_b)) + (b - part_of_b);
    if error == 0.0 || !sum.is_finite() || sum.to_bits() & 1 == 1 {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}
