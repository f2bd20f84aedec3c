//! The most that a device may load.

use std::fmt;
use std::str::FromStr;

use rankle_protocol::units::Bytes;

use super::Error;

/// A limit on the estimate for each device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// A size, such as `200MiB`.
    Size(Bytes),
    /// So much more than the baseline, such as `+10MiB`.
    Growth(Bytes),
    /// So many percent more than the baseline, such as `+5%`.
    GrowthPercent(f64),
}

impl Budget {
    /// Whether it means nothing without a baseline.
    pub fn needs_baseline(self) -> bool {
        !matches!(self, Self::Size(_))
    }

    /// The limit in bytes; `None` for a growth over a baseline that has no estimate.
    pub(crate) fn limit(self, baseline: Option<u64>) -> Option<u64> {
        match self {
            Self::Size(size) => Some(size.0),
            Self::Growth(size) => Some(baseline?.saturating_add(size.0)),
            Self::GrowthPercent(percent) => {
                // Whole numbers, so that a growth of exactly the budget is never over it by rounding.
                let (baseline, millionths) = (baseline?, (percent * 1e4).round() as u64);
                let growth = u128::from(baseline) * u128::from(millionths) / 1_000_000;
                Some(baseline.saturating_add(growth.try_into().unwrap_or(u64::MAX)))
            }
        }
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let budget = match text.strip_prefix('+').map(|growth| (growth, growth.strip_suffix('%'))) {
            None => text.parse().ok().map(Self::Size),
            Some((size, None)) => size.parse().ok().map(Self::Growth),
            Some((_, Some(percent))) => {
                let percent = percent.trim_end().parse::<f64>().ok();
                percent.filter(|it| it.is_finite() && it.is_sign_positive()).map(Self::GrowthPercent)
            }
        };
        budget.ok_or_else(|| Error::BadBudget(text.into()))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(size) => f.write_str(&size.rounded()),
            Self::Growth(size) => write!(f, "+{}", size.rounded()),
            Self::GrowthPercent(percent) => write!(f, "+{percent}%"),
        }
    }
}
