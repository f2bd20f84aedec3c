//! Arithmetic on `f64` in each direction of rounding.
//!
//! The host rounds only to the nearest. That result is right or one step off, and the sign of its error says which.

use std::cmp::Ordering;

use crate::float::{Format, Rounding};

impl Rounding {
    /// `a * b + c`, rounded once.
    pub fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        // Downwards, opposite numbers cancel to a negative zero.
        let nearest = if self == Self::Down { -(-a).mul_add(b, -c) } else { a.mul_add(b, c) };
        self.correct(nearest, &[a, b, c], |result| sign_of_sum(&[[a, b], [c, 1.0], [result, -1.0]]))
    }

    /// `a * b`.
    pub fn product(self, a: f64, b: f64) -> f64 {
        self.correct(a * b, &[a, b], |result| sign_of_sum(&[[a, b], [result, -1.0]]))
    }

    /// `a / b`.
    pub fn quotient(self, a: f64, b: f64) -> f64 {
        // The infinity of a division by zero is exact.
        if b == 0.0 {
            return a / b;
        }
        self.correct(a / b, &[a, b], |result| sign_of_sum(&[[a, b.signum()], [-result, b.abs()]]))
    }

    /// The square root of `a`.
    pub fn root(self, a: f64) -> f64 {
        self.correct(a.sqrt(), &[a], |result| sign_of_sum(&[[a, 1.0], [-result, result]]))
    }

    /// `compare` says whether the exact result is less or greater than a number.
    #[inline]
    fn correct(self, nearest: f64, sources: &[f64], compare: impl Fn(f64) -> Ordering) -> f64 {
        if self == Self::Nearest || nearest.is_nan() || sources.iter().any(|source| source.is_infinite()) {
            return nearest;
        }
        let result = nearest.clamp(f64::MIN, f64::MAX);
        match (self, compare(result)) {
            (Self::Down, Ordering::Less) => result.next_down(),
            (Self::Up, Ordering::Greater) => result.next_up(),
            (Self::Zero, Ordering::Less) if result > 0.0 => result.next_down(),
            (Self::Zero, Ordering::Greater) if result < 0.0 => result.next_up(),
            _ => result,
        }
    }
}

/// How the exact sum of these products of finite numbers compares with zero.
fn sign_of_sum(products: &[[f64; 2]]) -> Ordering {
    /// The power of two of the least product.
    const LEAST_EXPONENT: i32 = -2 * 1074;

    // A fixed-point number that holds any product, in digits of 32 bits with room for carries.
    let mut digits = [0_i128; 132];
    for [a, b] in products {
        let sign = if a.is_sign_negative() == b.is_sign_negative() { 1 } else { -1 };
        let [(a, a_exponent), (b, b_exponent)] = [a, b].map(|factor| Format::F64.split(factor.to_bits()));
        let (product, position) = (i128::from(a) * i128::from(b), a_exponent + b_exponent - LEAST_EXPONENT);
        for (digit, shift) in digits[position as usize / 32..].iter_mut().zip([0, 32, 64, 96]) {
            *digit += sign * (i128::from((product >> shift) as u32) << (position % 32));
        }
    }
    let (mut carry, mut has_lower_digits) = (0, false);
    for digit in digits {
        carry += digit;
        has_lower_digits |= carry as u32 != 0;
        carry >>= 32;
    }
    carry.cmp(&0).then(has_lower_digits.cmp(&false))
}
