//! Units and identities.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A process's number in its job, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rank(pub u32);

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An amount of memory. Its text is a whole number with an optional unit, such as `64MiB`.
///
/// ```
/// # use rankle_protocol::units::{ByteUnits, Bytes};
/// assert_eq!("1536KiB".parse::<Bytes>(), Ok(1536.kib()));
/// assert_eq!(1536.kib().rounded(), "1.5 MiB");
/// ```
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Bytes(pub u64);

const BINARY_UNITS: [(&str, u64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

impl Bytes {
    /// A rounded form for people, such as `1.5 MiB`.
    pub fn rounded(self) -> String {
        match BINARY_UNITS.iter().find(|(_, size)| self.0 >= *size) {
            Some((unit, size)) if self.0.is_multiple_of(*size) => format!("{} {unit}", self.0 / size),
            Some((unit, size)) => format!("{:.1} {unit}", self.0 as f64 / *size as f64),
            None => format!("{} B", self.0),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match BINARY_UNITS.iter().find(|(_, size)| self.0 > 0 && self.0.is_multiple_of(*size)) {
            Some((unit, size)) => write!(f, "{}{unit}", self.0 / size),
            None => write!(f, "{}", self.0),
        }
    }
}

/// The error for text that is not a size.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a size; write a whole number of bytes, KiB, MiB, GiB or TiB, such as 64MiB")]
pub struct BadSize(String);

impl FromStr for Bytes {
    type Err = BadSize;

    fn from_str(text: &str) -> Result<Self, BadSize> {
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = unit.trim_start();
        // "MB" is refused: vendors use it for both 10^6 and 2^20.
        let factor = match unit {
            "" | "B" => Some(1),
            _ => BINARY_UNITS
                .iter()
                .find(|(name, _)| unit.eq_ignore_ascii_case(name) || unit.eq_ignore_ascii_case(&name[..1]))
                .map(|(_, size)| *size),
        };
        factor
            .and_then(|factor| digits.parse::<u64>().ok()?.checked_mul(factor))
            .filter(|bytes| i64::try_from(*bytes).is_ok())
            .map(Self)
            .ok_or_else(|| BadSize(text.to_owned()))
    }
}

/// Sizes as they are read aloud: `2.mib()`.
pub trait ByteUnits: Sized {
    /// This many bytes.
    fn bytes(self) -> Bytes;
    /// This many times 1,024 bytes.
    fn kib(self) -> Bytes {
        Bytes(self.bytes().0 << 10)
    }
    /// This many times 1,024 KiB.
    fn mib(self) -> Bytes {
        Bytes(self.bytes().0 << 20)
    }
    /// This many times 1,024 MiB.
    fn gib(self) -> Bytes {
        Bytes(self.bytes().0 << 30)
    }
}

impl ByteUnits for u64 {
    fn bytes(self) -> Bytes {
        Bytes(self)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("0", Some(0))]
    #[case("4097", Some(4097))]
    #[case("2MiB", Some(2 << 20))]
    #[case("64 mib", Some(64 << 20))]
    #[case("256M", Some(256 << 20))]
    #[case("2MB", None)]
    #[case("1.5GiB", None)]
    #[case("-1", None)]
    #[case("99999999999TiB", None)]
    fn sizes_parse(#[case] text: &str, #[case] bytes: Option<u64>) {
        assert_eq!(text.parse().ok(), bytes.map(Bytes));
    }
}
