//! An entry in a stack's table of causes.

use serde::{Deserialize, Serialize};

use super::{checked, is_default};

/// A failure that is known by the lines that it leaves in a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CauseSpec {
    /// Such as `occupied_port`. Entries that differ in their remedies may share one.
    #[serde(deserialize_with = "checked::name")]
    pub name: String,
    /// Who prints the lines, if that is a launcher or a framework and not the stack itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub printed_by: Option<String>,
    /// Whether it can be the result of another failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: CauseKind,
    /// Parts of the lines that show it. A `*` stands for any text.
    #[serde(deserialize_with = "checked::phrases")]
    pub phrases: Vec<String>,
    /// For a warning that healthy jobs print too: the causes of which one must also be found.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_with: Vec<String>,
    /// What happened, and what to do about it.
    pub remedy: String,
}

impl CauseSpec {
    /// How many bytes besides blanks a phrase must have with no `*` among them.
    pub const SHORTEST_PIECE: usize = 8;
}

/// How far a failure may be from the one that started it all. Of those in a log, the nearest kind is blamed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    /// It starts with this failure, such as an occupied port.
    #[default]
    Root,
    /// A failure of one rank that a root cause can also bring about, such as a crash.
    Secondary,
    /// What the other ranks see when one fails, such as a timeout or a closed connection.
    Symptom,
}
