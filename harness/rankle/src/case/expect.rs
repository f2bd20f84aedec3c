//! Expectations: a set of outcomes, with their log lines and codes.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Found, Outcome, Rank, When};

/// What a stack is expected to do. Patterns are regular expressions, which are matched against one line at a time.
///
/// ```
/// use rankle::prelude::*;
///
/// let expect = Expect::from([Outcome::Clean, Outcome::Reported]).no_log("Segmentation");
/// assert_eq!(expect.to_string(), "reported or clean, no log line /Segmentation/");
///
/// let expect = Expect::from(Outcome::Reported).error_on(1, "MPI_ERR_TRUNCATE").exit_on(0, 0);
/// assert_eq!(expect.to_string(), "reported, the error MPI_ERR_TRUNCATE on rank 1, exit status 0 on rank 0");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Expect {
    /// The outcome must be one of these.
    pub outcomes: BTreeSet<Outcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<Rule>,
    /// Whether this is only the default for a case that states no expectation. It is then not written to a file.
    #[serde(skip)]
    is_placeholder: bool,
}

/// A condition that must hold on one rank or, if no rank is given, in the job as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Rule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    #[serde(flatten)]
    pub demand: Demand,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Demand {
    Log(String),
    NoLog(String),
    Error(String),
    Exit(i32),
    Finding(String),
    Found(Found),
    HeldAtMost(Bytes),
}

/// A known defect, as [`Case::known`](crate::Case::known) adds one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Known {
    /// A link, or what was seen.
    pub source: String,
    /// The verdict is `fixed` only if none of this many runs shows the defect.
    #[serde(default = "once")]
    pub attempts: u32,
    /// The stacks that have the defect.
    pub when: When,
    /// How the defect shows.
    pub expect: Expect,
}

fn once() -> u32 {
    1
}

impl From<Outcome> for Expect {
    fn from(outcome: Outcome) -> Self {
        [outcome].into()
    }
}

impl<const N: usize> From<[Outcome; N]> for Expect {
    fn from(outcomes: [Outcome; N]) -> Self {
        Self::from_iter(outcomes)
    }
}

impl FromIterator<Outcome> for Expect {
    fn from_iter<I: IntoIterator<Item = Outcome>>(outcomes: I) -> Self {
        Self { outcomes: outcomes.into_iter().collect(), rules: Vec::new(), is_placeholder: false }
    }
}

impl Expect {
    /// The expectation of a case that states none.
    pub(crate) fn unstated() -> Self {
        Self { is_placeholder: true, ..Outcome::Clean.into() }
    }

    pub(crate) fn is_unstated(&self) -> bool {
        *self == Self::unstated()
    }

    fn rule(mut self, rank: Option<u32>, demand: Demand) -> Self {
        self.rules.push(Rule { rank: rank.map(Rank), demand });
        Self { is_placeholder: false, ..self }
    }

    /// Some rank's logs, or the launcher's, must have a line that matches.
    pub fn log(self, pattern: &str) -> Self {
        self.rule(None, Demand::Log(pattern.to_owned()))
    }

    /// This rank's output or vendor logs must have a line that matches.
    pub fn log_on(self, rank: u32, pattern: &str) -> Self {
        self.rule(Some(rank), Demand::Log(pattern.to_owned()))
    }

    /// No log may have a line that matches.
    pub fn no_log(self, pattern: &str) -> Self {
        self.rule(None, Demand::NoLog(pattern.to_owned()))
    }

    /// This rank's logs may have no line that matches.
    pub fn no_log_on(self, rank: u32, pattern: &str) -> Self {
        self.rule(Some(rank), Demand::NoLog(pattern.to_owned()))
    }

    /// On some rank, a call must return this error: a class such as `MPI_ERR_TRUNCATE`, or a code.
    pub fn error(self, error: impl ToString) -> Self {
        self.rule(None, Demand::Error(error.to_string()))
    }

    /// On this rank, a call must return this error.
    pub fn error_on(self, rank: u32, error: impl ToString) -> Self {
        self.rule(Some(rank), Demand::Error(error.to_string()))
    }

    /// This rank must exit with this status.
    pub fn exit_on(self, rank: u32, status: i32) -> Self {
        self.rule(Some(rank), Demand::Exit(status))
    }

    /// Some finding must match `found`, so that a different defect with the same outcome is not taken for this one.
    pub fn found(self, found: impl Into<Found>) -> Self {
        self.rule(None, Demand::Found(found.into()))
    }

    /// Some finding on this rank must be like this.
    pub fn found_on(self, rank: u32, found: impl Into<Found>) -> Self {
        self.rule(Some(rank), Demand::Found(found.into()))
    }

    /// The text of some finding must match. That is for details which [`Expect::found`] cannot describe.
    pub fn finding(self, pattern: &str) -> Self {
        self.rule(None, Demand::Finding(pattern.to_owned()))
    }

    /// On a virtual device, the freed buffers that peers keep alive must not exceed `limit` after any round.
    pub fn held_at_most(self, limit: Bytes) -> Self {
        self.rule(None, Demand::HeldAtMost(limit))
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().filter_map(|rule| match &rule.demand {
            Demand::Log(pattern) | Demand::NoLog(pattern) | Demand::Finding(pattern) => Some(pattern),
            Demand::Found(found) => found.line.as_ref(),
            Demand::Error(_) | Demand::Exit(_) | Demand::HeldAtMost(_) => None,
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.demand {
            Demand::Log(pattern) => write!(f, "a log line /{pattern}/"),
            Demand::NoLog(pattern) => write!(f, "no log line /{pattern}/"),
            Demand::Error(error) => write!(f, "the error {error}"),
            Demand::HeldAtMost(limit) => write!(f, "at most {} held", limit.rounded()),
            Demand::Exit(status) => write!(f, "exit status {status}"),
            Demand::Found(found) => write!(f, "{found}"),
            Demand::Finding(pattern) => write!(f, "a finding /{pattern}/"),
        }?;
        self.rank.map_or(Ok(()), |rank| write!(f, " on rank {rank}"))
    }
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.outcomes.iter().map(|outcome| outcome.name())).join(" or "))?;
        self.rules.iter().try_for_each(|rule| write!(f, ", {rule}"))
    }
}
