//! Vendors' version numbers, and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Bound;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Error, Result};

/// A version such as `5.0.11`, `1.14.1.post2` or `8.2.RC1`.
///
/// `4.1` equals `4.1.0`. A candidate comes before its release, and a `post` or patch after it.
#[derive(Clone, SerializeDisplay, DeserializeFromStr)]
pub struct Version {
    text: String,
    numbers: Vec<u64>,
    /// Always ends in [`Stage::Final`], so that a further tag can sort on either side of none.
    tags: Vec<(Stage, String, Vec<u64>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Stage {
    Development,
    Candidate,
    Final,
    Patch,
}

impl Stage {
    fn of(word: &str) -> Self {
        match word {
            "dev" => Self::Development,
            "post" | "p" | "patch" | "sp" | "spc" => Self::Patch,
            _ => Self::Candidate,
        }
    }
}

impl Version {
    /// The leading numbers: `[8, 2]` for `8.2.RC1`.
    pub fn numbers(&self) -> &[u64] {
        &self.numbers
    }

    /// Whether this is `series` or a more exact version within it: `4.1.6` is in `4.1`, and `4.10` is not.
    pub fn is_in_series(&self, series: &Self) -> bool {
        match series.tags.split_last() {
            Some((_, tags)) if !tags.is_empty() => {
                self.significant() == series.significant() && self.tags.starts_with(tags)
            }
            _ => {
                series.numbers.iter().zip(self.numbers.iter().chain([0].iter().cycle())).all(|(a, b)| a == b)
            }
        }
    }

    /// Whether it comes before its release, as `5.0.0rc1` does.
    pub fn is_candidate(&self) -> bool {
        self.tags[0].0 < Stage::Final
    }

    fn significant(&self) -> &[u64] {
        &self.numbers[..self.numbers.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1)]
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = Vec::new();
        let mut tags: Vec<(Stage, String, Vec<u64>)> = Vec::new();
        for part in text.split(['.', '-', '_']) {
            if part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return None;
            }
            for run in part.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                let run = str::from_utf8(run).ok()?.to_ascii_lowercase();
                if run.starts_with(|c: char| c.is_ascii_digit()) {
                    tags.last_mut().map_or(&mut numbers, |tag| &mut tag.2).push(run.parse().ok()?);
                } else if run == "x" {
                    // `4.x` would otherwise pass for a candidate of 4.0.
                    return None;
                } else {
                    tags.push((Stage::of(&run), run, Vec::new()));
                }
            }
        }
        tags.push((Stage::Final, String::new(), Vec::new()));
        (!numbers.is_empty()).then(|| Self { text: text.to_owned(), numbers, tags })
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Error::malformed("version", text, "write it like 5.0.11 or 8.2.RC1"))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.significant(), &self.tags).cmp(&(other.significant(), &other.tags))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.significant(), &self.tags).hash(state);
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Versions in Rust's range syntax: `..`, `4.1..5`, `..=5.0.5`, `1.21..`, or `4.1` alone.
///
/// Each bound stands for its whole series, so `4.1` and `..=4.1` both hold 4.1.6, and `8.2..` holds 8.2.RC1.
///
/// ```
/// # use rankle_toolchain::VersionRange;
/// let range: VersionRange = "4.1..=5.0".parse()?;
/// assert!(range.contains(&"5.0.11".parse()?));
/// assert!(!range.contains(&"5.1.0rc1".parse()?));
/// # Ok::<(), rankle_toolchain::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct VersionRange {
    start: Option<Version>,
    end: Bound<Version>,
}

impl VersionRange {
    /// Whether `version` lies in the range.
    pub fn contains(&self, version: &Version) -> bool {
        let reaches = |bound: &Version| version >= bound || version.is_in_series(bound);
        self.start.as_ref().is_none_or(reaches)
            && match &self.end {
                Bound::Included(end) => version <= end || version.is_in_series(end),
                Bound::Excluded(end) => !reaches(end),
                Bound::Unbounded => true,
            }
    }

    fn parse(text: &str) -> Option<Self> {
        let version = |text: &str| Version::parse(text.trim());
        let Some((start, end)) = text.trim().split_once("..") else {
            return Some(Self { start: Some(version(text)?), end: Bound::Included(version(text)?) });
        };
        Some(Self {
            start: if start.is_empty() { None } else { Some(version(start)?) },
            end: match end.strip_prefix('=') {
                Some(end) => Bound::Included(version(end)?),
                None if end.is_empty() => Bound::Unbounded,
                None => Bound::Excluded(version(end)?),
            },
        })
    }
}

impl FromStr for VersionRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = |hint| Error::malformed("version range", text, hint);
        let range =
            Self::parse(text).ok_or_else(|| malformed("write it like 4.1, 4.1..5, ..=5.0.5 or .."))?;
        if range.start.as_ref().is_some_and(|start| !range.contains(start)) {
            return Err(malformed("it ends before it starts"));
        }
        Ok(range)
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.start.as_ref().map_or("", |start| &start.text);
        match &self.end {
            Bound::Included(end) if end.text == start => write!(f, "{start}"),
            Bound::Included(end) => write!(f, "{start}..={end}"),
            Bound::Excluded(end) => write!(f, "{start}..{end}"),
            Bound::Unbounded => write!(f, "{start}.."),
        }
    }
}
