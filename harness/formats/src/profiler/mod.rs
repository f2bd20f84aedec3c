//! The configuration of msServiceProfiler.
//!
//! ```
//! use rankle_formats::profiler::Config;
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

mod config;
mod file;
mod read;
mod values;

use std::fmt;

pub use config::Config;
pub use rankle_protocol::profiler::PATH_VARIABLE;
pub use values::{
    BadValue, DOMAINS, DataType, DataTypes, Detail, Frequency, Level, List, Metric, Names, Steps, TaskTime,
    TaskTimeLevel, TimeLimit, Within,
};

use crate::output::printable;

/// Why a configuration could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The text is no JSON object.
    #[error("it is not a JSON object: {0}")]
    Json(#[from] serde_json::Error),
    /// Keys are missing, unknown or have bad values.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Problem>),
    /// The path is not one at which the library would create its file.
    #[error("the name of the profiler's configuration must end in .json")]
    BadName,
}

/// What is wrong with one key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// As the file spells it.
    pub key: String,
    /// For people.
    pub reason: String,
}

impl Problem {
    fn new(key: &str, reason: impl ToString) -> Self {
        Self { key: key.to_owned(), reason: reason.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.key), printable(&self.reason))
    }
}
