//! A case as TOML.

use serde::Deserialize;

use crate::{Case, Error, Result};

pub const FORMAT: u32 = 1;
const LARGEST: usize = 1 << 20;

impl Case {
    /// Reads and validates a case. A mistake is shown with its line.
    pub fn from_toml(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        if text.len() > LARGEST {
            return Err(Error::Case("a case file has at most 1 MiB".into()));
        }
        let located = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::Case(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        };
        let Header { format } = toml::from_str(text).map_err(located)?;
        if format != FORMAT {
            return Err(Error::Case(format!(
                "the case has format {format}, and this rankle reads format {FORMAT}"
            )));
        }
        let case: Self = toml::from_str(text).map_err(located)?;
        case.validate().map(|()| case)
    }

    /// Writes what [`Case::from_toml`] reads.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Case(format!("cannot write {}: {error}", self.label())))
    }
}
