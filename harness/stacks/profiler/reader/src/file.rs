//! The file, which the library watches while the service runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::read::Reading;
use super::{Config, Error, Problem};

pub(crate) const LARGEST_FILE: u64 = 1 << 20;

impl Config {
    /// The text of the file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// Reads a file of up to 1 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_with_warnings(path).map(|(config, _)| config)
    }

    /// Reads a file in order to give the library a copy of it. The copy corrects the encoding, and a duration that
    /// has no level. Otherwise the errors and warnings are those of a [`Check`](super::Check).
    pub fn read_with_warnings(path: impl AsRef<Path>) -> Result<(Self, Vec<Problem>), Error> {
        Reading::of_text(&rankle_text::input::read(File::open(path)?, LARGEST_FILE)?)?.for_copy()
    }

    /// Creates or replaces the file so that a running library notices, and never sees half of it.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = std::path::absolute(path)?;
        let folder = path
            .parent()
            .filter(|_| path.extension().is_some_and(|it| it == "json"))
            .ok_or(Error::BadName)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.to_json().as_bytes())?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
            // The library compares whole seconds, and would miss a second edit within one.
            file.as_file().set_modified(SystemTime::now().max(old.modified()? + Duration::from_secs(1)))?;
        }
        file.persist(&path).map_err(|failed| failed.error)?;
        Ok(())
    }
}
