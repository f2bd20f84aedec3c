//! PTX's fundamental types.

use rankle_kernels::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    /// One number, or two side by side if the type is twice as wide as the format.
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self { class: Class::Predicate, bits: 1 };
    pub const B32: Self = Self { class: Class::Bits, bits: 32 };
    pub const B64: Self = Self { class: Class::Bits, bits: 64 };

    /// The type with this name, which has no dot.
    pub fn named(name: &str) -> Option<Self> {
        let float = |format: Format, count: u32| (Class::Float(format), format.bits() * count);
        let (class, bits) = match name {
            "pred" => return Some(Self::PREDICATE),
            "f16" => float(Format::F16, 1),
            "f32" => float(Format::F32, 1),
            "f64" => float(Format::F64, 1),
            "bf16" => float(Format::BF16, 1),
            "f16x2" => float(Format::F16, 2),
            "bf16x2" => float(Format::BF16, 2),
            "e4m3x2" => float(Format::E4M3, 2),
            "e5m2x2" => float(Format::E5M2, 2),
            _ => {
                let (class, digits) = match name.as_bytes() {
                    [b'b', digits @ ..] => (Class::Bits, digits),
                    [b'u', digits @ ..] => (Class::Unsigned, digits),
                    [b's', digits @ ..] => (Class::Signed, digits),
                    _ => return None,
                };
                let bits = match digits {
                    b"8" => 8,
                    b"16" => 16,
                    b"32" => 32,
                    b"64" => 64,
                    _ => return None,
                };
                (class, bits)
            }
        };
        Some(Self { class, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Float(format) = self.class { Some(format) } else { None }
    }

    /// Its bits as an integer, which is unsigned unless the type is signed.
    pub fn int(self) -> Int {
        let sign = if self.class == Class::Signed { 1 << (self.bits - 1) } else { 0 };
        Int { mask: u64::MAX >> (64 - self.bits), sign }
    }
}

/// An integer type, in a form that needs no branch.
///
/// A register has 64 bits. Those above the width of its value mean nothing, and whoever reads it ignores them.
#[derive(Clone, Copy, Debug)]
pub struct Int {
    pub mask: u64,
    /// The sign bit, or 0 for an unsigned type.
    pub sign: u64,
}

impl Int {
    /// The value in 64 bits.
    #[inline(always)]
    pub fn extend(self, register: u64) -> u64 {
        self.rank(register).wrapping_sub(self.sign)
    }

    /// How far the value is above the least of its type. Ranks compare as the values do.
    #[inline(always)]
    pub fn rank(self, register: u64) -> u64 {
        (register & self.mask) ^ self.sign
    }

    pub fn value(self, register: u64) -> i128 {
        i128::from(self.rank(register)) - i128::from(self.sign)
    }

    /// The nearest value of the type.
    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), (self.mask - self.sign).into()) as u64
    }
}
