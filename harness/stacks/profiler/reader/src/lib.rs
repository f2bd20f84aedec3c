//! The configuration of msServiceProfiler.
//!
//! ```
//! use rankle_profiler::Config;
//!
//! let config = Config {
//!     enable: true,
//!     npu_memory_usage_freq: Some(10.try_into()?),
//!     domain: Some("Request; KVCache".parse()?),
//!     ..Config::default()
//! };
//! assert_eq!(config.to_json().parse::<Config>()?, config);
//! assert!(r#"{"enable": true}"#.parse::<Config>().is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod advice;
mod check;
mod config;
mod domains;
mod file;
mod keys;
mod read;
mod values;

use std::fmt;

pub use check::Check;
pub use config::Config;
pub use domains::DOMAINS;
pub use rankle_protocol::profiler::PATH_VARIABLE;
use rankle_text::output::printable;
pub use values::{
    BadValue, DataType, DataTypes, Detail, Frequency, Level, List, Metric, Names, Steps, TaskTime,
    TaskTimeLevel, TimeLimit, Within,
};

/// Why a configuration could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The text is not a JSON object.
    #[error("it is not a JSON object: {0}")]
    Json(#[from] serde_json::Error),
    /// The library would abort, record nothing, or reject a value.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Problem>),
    /// The path is not one at which the library would create its file.
    #[error("the name of the profiler's configuration must end in .json")]
    BadName,
}

/// What is wrong with one key, or with the whole file.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// The key as the file spells it, or empty for the whole file.
    pub key: String,
    /// The explanation, for people to read.
    pub reason: String,
}

impl Problem {
    fn new(key: &str, reason: impl ToString) -> Self {
        Self { key: key.to_owned(), reason: reason.to_string() }
    }

    fn of_file(reason: impl ToString) -> Self {
        Self::new("", reason)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.is_empty() {
            write!(f, "{}: ", printable(&self.key))?;
        }
        f.write_str(&printable(&self.reason))
    }
}
