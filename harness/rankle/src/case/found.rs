//! A description of a finding by its values, which holds however the finding is worded.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bytes, FindingKind, Frame, Resource};

const KINDS_WITH_FRAMES: [FindingKind; 7] = [
    FindingKind::Overrun,
    FindingKind::KernelFault,
    FindingKind::Signal,
    FindingKind::GaveUp,
    FindingKind::Waiting,
    FindingKind::OddRank,
    FindingKind::Growth,
];

/// What some finding must be like, for [`Expect::found`](crate::Expect::found). All that is set must hold of one finding.
///
/// ```
/// use rankle::prelude::*;
///
/// let crash = Expect::from(Outcome::Crash).found_on(1, Found::signal("SIGSEGV").in_call(Call::MpiRecv));
/// assert_eq!(crash.to_string(), "crash, a death of SIGSEGV in MPI_Recv on rank 1");
///
/// let hang = Expect::from(Outcome::Hang).found(Found::waiting_in(Call::MpiRecv).with("tag", 8));
/// assert_eq!(hang.to_string(), "hang, a wait in MPI_Recv with tag=8");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Found {
    pub(crate) kind: FindingKind,
    /// The call must be one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signal: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) resource: Option<Resource>,
    /// The minimum and the maximum growth per round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) per_round: Option<[Bytes; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<String>,
    /// One of the frames must be in this function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) function: Option<String>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) alone: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) arguments: BTreeMap<String, i64>,
}

impl From<FindingKind> for Found {
    fn from(kind: FindingKind) -> Self {
        let (calls, signal, error, resource, per_round, line, function, alone, arguments) =
            Default::default();
        Self { kind, calls, signal, error, resource, per_round, line, function, alone, arguments }
    }
}

impl Found {
    /// A rank of a job that hangs waits in `call`.
    pub fn waiting_in(call: impl ToString) -> Self {
        Self::from(FindingKind::Waiting).in_call(call)
    }

    /// A process died of the signal with this `name`, such as `SIGSEGV`.
    pub fn signal(name: &str) -> Self {
        Self { signal: Some(name.to_owned()), ..FindingKind::Signal.into() }
    }

    /// `call` returned an error.
    pub fn error_from(call: impl ToString) -> Self {
        Self::from(FindingKind::ReturnedError).in_call(call)
    }

    /// `resource` grew from round to round.
    pub fn growth_of(resource: Resource) -> Self {
        Self { resource: Some(resource), ..FindingKind::Growth.into() }
    }

    /// Adds `call` to the calls that the finding may be in.
    pub fn in_call(mut self, call: impl ToString) -> Self {
        self.calls.push(call.to_string());
        self
    }

    /// One of the finding's frames must be in the function of this `name`, which may be static or inlined.
    pub fn in_function(self, name: &str) -> Self {
        Self { function: Some(name.to_owned()), ..self }
    }

    /// Whether `frames` pass through the function, if one is set.
    pub(crate) fn allows(&self, frames: &[Frame]) -> bool {
        self.function.as_ref().is_none_or(|name| frames.iter().any(|frame| frame.is_in(name)))
    }

    /// The call that waits has this `count`, `size`, `peer`, `tag` or `root`.
    pub fn with(mut self, argument: &str, value: i64) -> Self {
        self.arguments.insert(argument.to_owned(), value);
        self
    }

    /// No other rank waits.
    pub fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// The error that the call returned is this class, such as `MPI_ERR_TRUNCATE`, or this code.
    pub fn returning(self, error: impl ToString) -> Self {
        Self { error: Some(error.to_string()), ..self }
    }

    /// The memory grew by at least `least` and at most `most` a round.
    pub fn per_round(self, least: Bytes, most: Bytes) -> Self {
        Self { per_round: Some([least, most]), ..self }
    }

    /// The finding's log line must match the regular expression `pattern`.
    pub fn quoting(self, pattern: &str) -> Self {
        Self { line: Some(pattern.to_owned()), ..self }
    }

    /// Says why no finding could ever match, if that is so.
    pub(super) fn problem(&self) -> Option<String> {
        let needs = [
            ("signal", self.signal.is_some(), FindingKind::Signal),
            ("error", self.error.is_some(), FindingKind::ReturnedError),
            ("per_round", self.per_round.is_some(), FindingKind::Growth),
            ("alone", self.alone, FindingKind::Waiting),
            ("arguments", !self.arguments.is_empty(), FindingKind::Waiting),
        ];
        let misplaced = needs.into_iter().find(|(_, is_set, kind)| *is_set && *kind != self.kind);
        match (misplaced, &self.signal) {
            (Some((key, _, kind)), _) => Some(format!("only a finding of the kind {kind} has `{key}`")),
            (_, Some(name)) if !name.starts_with("SIG") && !name.starts_with("signal ") => {
                Some(format!("a signal is named like SIGSEGV, and {name:?} is not"))
            }
            _ if self.kind == FindingKind::Waiting && (self.line.is_some() || self.resource.is_some()) => {
                Some("a finding of the kind waiting has no `line` and no `resource`".into())
            }
            _ if self.function.is_some() && !KINDS_WITH_FRAMES.contains(&self.kind) => {
                Some(format!("a finding of the kind {} has no frames, and so no `function`", self.kind))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            FindingKind::Waiting if self.alone => write!(f, "the only wait"),
            FindingKind::Waiting => write!(f, "a wait"),
            FindingKind::Signal => write!(f, "a death of {}", self.signal.as_deref().unwrap_or("a signal")),
            FindingKind::ReturnedError => match &self.error {
                Some(error) => write!(f, "the error {error}"),
                None => write!(f, "an error"),
            },
            FindingKind::Growth => write!(f, "growth"),
            kind => write!(f, "a finding of the kind {kind}"),
        }?;
        self.resource.iter().try_for_each(|resource| write!(f, " of {resource}"))?;
        if let Some([least, most]) = self.per_round {
            write!(f, " by {} to {} a round", least.rounded(), most.rounded())?;
        }
        if !self.calls.is_empty() {
            write!(f, " in {}", self.calls.join(" or "))?;
        }
        self.arguments.iter().try_for_each(|(name, value)| write!(f, " with {name}={value}"))?;
        self.function.iter().try_for_each(|name| write!(f, " within the function {name}"))?;
        self.line.iter().try_for_each(|pattern| write!(f, " with a line /{pattern}/"))
    }
}
