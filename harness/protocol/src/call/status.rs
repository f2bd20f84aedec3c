//! The names of a stack's status codes, and which of them are no errors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The codes of one stack, by their names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StatusCodes(pub BTreeMap<String, StatusCode>);

/// One code. It is written as its number, or as `{ code = 7, error = false }`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "a status code is a whole number of 32 bits, or a table such as { code = 7, error = false }"
)]
pub enum StatusCode {
    /// An error, unless it is 0.
    Plain(i32),
    /// A code that says whether it is one.
    Marked {
        /// Its number.
        code: i32,
        /// False for a code such as "in progress" or "try again".
        error: bool,
    },
}

impl StatusCodes {
    /// The name of the code `number`.
    pub fn name_of(&self, number: i32) -> Option<&str> {
        let has_number =
            |&(StatusCode::Plain(code) | StatusCode::Marked { code, .. }): &StatusCode| code == number;
        self.0.iter().find(|(_, code)| has_number(code)).map(|(name, _)| name.as_str())
    }

    /// The codes that are marked as no errors.
    pub fn non_errors(&self) -> impl Iterator<Item = i32> {
        self.0.values().filter_map(|code| match code {
            StatusCode::Marked { code, error: false } => Some(*code),
            _ => None,
        })
    }
}
