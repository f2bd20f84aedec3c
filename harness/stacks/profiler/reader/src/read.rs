//! Reads the JSON as the library does (`Config.cpp` of msServiceProfiler), and notes where that is not what
//! the file seems to say.

use std::str::FromStr;

use serde_json::{Map, Value};

use super::keys::Keys;
use super::{Config, Error, Problem};

/// What the library makes of a file.
#[derive(Default)]
pub(crate) struct Reading {
    /// The settings, without the values that the library rejects.
    pub config: Config,
    /// The problems that make the library abort, record nothing, or reject a value.
    pub errors: Vec<Problem>,
    /// Values that the library rejects but whose meaning is clear. `config` has them in a form that works.
    pub corrected: Vec<Problem>,
    /// Values that the library silently ignores or misreads.
    pub misread: Vec<Problem>,
    /// The keys that the library does not know, and ignores.
    pub unknown_keys: Vec<Problem>,
}

impl Reading {
    pub fn of_text(json: &str) -> Result<Self, Error> {
        let json = json.strip_prefix('\u{feff}').unwrap_or(json);
        // The library stops reading at the end of the first value.
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Map<_, _>>();
        let object = values.next().unwrap_or_else(|| serde_json::from_str(json))?;
        let mut reading = Keys::read(object);
        if !json[values.byte_offset()..].trim().is_empty() {
            reading.misread.push(Problem::of_file("the profiler ignores the text after the closing brace"));
        }
        Ok(reading)
    }

    /// All the problems that do not keep the file from working.
    pub fn warnings(&self) -> Vec<Problem> {
        [self.unknown_keys.clone(), self.misread.clone(), self.config.warnings(), self.config.cautions()]
            .concat()
    }

    /// The settings and their warnings, for a caller that writes the library's file anew.
    pub fn for_copy(self) -> Result<(Config, Vec<Problem>), Error> {
        if !self.errors.is_empty() {
            return Err(Error::Invalid(self.errors));
        }
        let mut warnings = self.warnings();
        let corrected = self
            .corrected
            .iter()
            .map(|it| Problem::new(&it.key, format!("{}, as rankle now does", it.reason)));
        warnings.splice(..0, corrected);
        Ok((self.config, warnings))
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self, Error> {
        Reading::of_text(json)?.for_copy().map(|(config, _)| config)
    }
}

/// For settings within a case file or a record. As elsewhere in those, an unknown key is refused.
impl TryFrom<Map<String, Value>> for Config {
    type Error = Error;

    fn try_from(object: Map<String, Value>) -> Result<Self, Error> {
        let Reading { config, errors, unknown_keys, .. } = Keys::read(object);
        let mut problems = [errors, unknown_keys].concat();
        // A record must open whatever these two keys hold. They are checked before a job starts.
        problems.retain(|problem| !config.undocumented.contains_key(&problem.key));
        if problems.is_empty() { Ok(config) } else { Err(Error::Invalid(problems)) }
    }
}
