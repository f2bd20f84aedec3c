//! The file, which the library watches while the service runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Config, Error};

const LARGEST_FILE: u64 = 64 << 10;

impl Config {
    /// The text of the file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// Reads a file of up to 64 KiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        crate::text::read(File::open(path)?, LARGEST_FILE)?.parse()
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
