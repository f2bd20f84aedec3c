//! The terms of a reduction, and its right result.
//!
//! A library may reduce in any order, so the terms are such that the order cannot matter. Integers have random bits
//! and wrap around. Floating-point terms are whole multiples of a power of two, and so small that no partial result
//! is ever rounded. An element is passed around as its bits, in the low end of a `u64`.

use rankle_protocol::workload::{CclOperator, CclType};

/// The elements repeat after this many, so that a large buffer is cheap to fill and to check. It is a prime, so that
/// no chunk of a library's can be misplaced by a multiple of it.
pub const PERIOD: usize = 16_381;

/// A random number that depends on `key` and on all `values`, through SplitMix64.
pub fn random(key: u64, values: &[u64]) -> u64 {
    values.iter().fold(key, |key, value| {
        let mut state = key.wrapping_add((value + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ (state >> 31)
    })
}

/// What `rank` multiplies its terms with in a premulsum. A larger factor would leave fp8 no room for a term.
fn factor(rank: u32) -> i64 {
    [-2, 2, -1, 2][rank as usize % 4]
}

#[derive(Clone, Copy)]
pub enum Format {
    Integer { bits: u32, is_signed: bool },
    Float { exponent_bits: u32, fraction_bits: u32 },
}

impl Format {
    pub fn of(data_type: CclType) -> Self {
        let integer = |bits, is_signed| Self::Integer { bits, is_signed };
        let float = |exponent_bits, fraction_bits| Self::Float { exponent_bits, fraction_bits };
        match data_type {
            CclType::Int8 => integer(8, true),
            CclType::Uint8 => integer(8, false),
            CclType::Int32 => integer(32, true),
            CclType::Uint32 => integer(32, false),
            CclType::Int64 => integer(64, true),
            CclType::Uint64 => integer(64, false),
            CclType::Half => float(5, 10),
            CclType::Float => float(8, 23),
            CclType::Double => float(11, 52),
            CclType::Bfloat16 => float(8, 7),
            CclType::Fp8E4m3 => float(4, 3),
            CclType::Fp8E5m2 => float(5, 2),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Integer { bits, .. } => bits as usize / 8,
            Self::Float { exponent_bits, fraction_bits } => (1 + exponent_bits + fraction_bits) as usize / 8,
        }
    }
}

/// The data of one collective on all ranks.
pub struct Data {
    pub key: u64,
    pub ranks: u32,
    pub format: Format,
    /// `None` for a collective that only moves its data, which then has random bits.
    pub operator: Option<CclOperator>,
}

impl Data {
    /// Whether the result is exact. NCCL averages floats by multiplying each with 1/ranks, in their own type.
    pub fn is_exact(&self) -> bool {
        !matches!((self.format, self.operator), (Format::Float { .. }, Some(CclOperator::Avg)))
            || self.ranks.is_power_of_two() && self.ranks <= 32
    }

    /// The root of a broadcast or a reduce.
    pub fn root(&self) -> u32 {
        (self.key % u64::from(self.ranks)) as u32
    }

    /// What `rank` contributes at `index`.
    pub fn term(&self, rank: u32, index: usize) -> u64 {
        match (self.format, self.operator) {
            (_, None) => self.random(rank, index),
            (Format::Integer { .. }, _) => self.integer_term(rank, index) as u64,
            (Format::Float { fraction_bits, .. }, _) => {
                self.encode(self.float_term(rank, index, fraction_bits + 1))
            }
        }
    }

    /// The factor of `rank` in a premulsum, as an element.
    pub fn scalar(&self, rank: u32) -> u64 {
        self.encode(factor(rank) as f64)
    }

    /// The reduction of all ranks' terms at `index`.
    pub fn reduced(&self, index: usize) -> u64 {
        let (ranks, operator) = (0..self.ranks, self.operator.unwrap_or(CclOperator::Sum));
        let Format::Float { fraction_bits, .. } = self.format else {
            let terms = ranks.clone().map(|rank| self.integer_term(rank, index));
            return match operator {
                CclOperator::Sum => terms.sum(),
                CclOperator::Prod => terms.fold(1, i128::wrapping_mul),
                CclOperator::Max => terms.fold(i128::MIN, i128::max),
                CclOperator::Min => terms.fold(i128::MAX, i128::min),
                CclOperator::Avg => terms.sum::<i128>() / i128::from(self.ranks),
                CclOperator::Premulsum => {
                    terms.zip(ranks).map(|(it, rank)| it * i128::from(factor(rank))).sum()
                }
            } as u64;
        };
        let terms = ranks.clone().map(|rank| self.float_term(rank, index, fraction_bits + 1));
        self.encode(match operator {
            CclOperator::Sum => terms.sum(),
            CclOperator::Prod => terms.product(),
            CclOperator::Max => terms.fold(f64::MIN, f64::max),
            CclOperator::Min => terms.fold(f64::MAX, f64::min),
            CclOperator::Avg => terms.sum::<f64>() / f64::from(self.ranks),
            CclOperator::Premulsum => terms.zip(ranks).map(|(it, rank)| it * factor(rank) as f64).sum(),
        })
    }

    fn random(&self, rank: u32, index: usize) -> u64 {
        random(self.key, &[u64::from(rank) << 32 | (index % PERIOD) as u64])
    }

    fn integer_term(&self, rank: u32, index: usize) -> i128 {
        let (random, unused) = (self.random(rank, index), 64 - 8 * self.format.bytes());
        let term = match self.format {
            Format::Integer { is_signed: true, .. } => i128::from(random.cast_signed() >> unused),
            _ => i128::from(random >> unused),
        };
        match self.operator {
            // Even factors would soon make every product 0.
            Some(CclOperator::Prod) => term | 1,
            // NCCL does not say what the average is once the sum has wrapped around.
            Some(CclOperator::Avg) => term / i128::from(self.ranks),
            _ => term,
        }
    }

    /// `precision` is the number of significant bits, which the ranks share out among themselves.
    fn float_term(&self, rank: u32, index: usize, precision: u32) -> f64 {
        let (random, ranks) = (self.random(rank, index), u64::from(self.ranks));
        // The shares of all ranks add up to `whole`. The ranks take turns at getting the remainder.
        let turn = (u64::from(rank) + (index % PERIOD) as u64) % ranks;
        let share = |whole: u64| (whole + turn) / ranks;
        let up_to = |limit: u64| ((random % (2 * limit + 1)).cast_signed() - limit.cast_signed()) as f64;
        // From 1/16 to 8, which the narrowest type has room for. It is the same on all ranks.
        let unit = f64::from(1 << (self.random(self.ranks, index) % 8)) / 16.0;
        match self.operator {
            Some(CclOperator::Prod) => {
                let size = (1 + random % (1 << share(precision.into()))) as f64;
                size * if turn == 0 { unit } else { 1.0 } * if random >> 63 == 0 { 1.0 } else { -1.0 }
            }
            Some(CclOperator::Max | CclOperator::Min) => unit * up_to(1 << precision),
            Some(CclOperator::Premulsum) => unit * up_to(share(1 << precision) / factor(rank).unsigned_abs()),
            _ => unit * up_to(share(1 << precision)),
        }
    }

    /// The bits of a number that the type holds exactly.
    pub fn encode(&self, number: f64) -> u64 {
        let Format::Float { exponent_bits, fraction_bits } = self.format else {
            return (number as i64).cast_unsigned();
        };
        let sign = u64::from(number.is_sign_negative()) << (exponent_bits + fraction_bits);
        if number == 0.0 {
            return sign;
        }
        let double = number.abs().to_bits();
        let significand = 1 << 52 | double & ((1 << 52) - 1);
        let exponent = (double >> 52) as i32 - 1023 + (1 << (exponent_bits - 1)) - 1;
        // The leading 1 of a normal number carries into the exponent's field. A subnormal one has it lower down.
        let (field, shift) = if exponent > 0 { (exponent - 1, 0) } else { (0, 1 - exponent) };
        sign | (((field as u64) << fraction_bits) + (significand >> (52 - fraction_bits + shift as u32)))
    }
}
