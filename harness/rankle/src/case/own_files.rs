//! Cases that carry the files of their program with them, as a bug file's do once it is compiled into the catalogue.
//!
//! Each job gets the files in a working folder of its own, so that jobs which run side by side cannot get in each
//! other's way. From there on it is like any job of a user's program: its record keeps the files as its sources.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Case, Error, Result};

/// The working folder of a job, within its record.
const FOLDER: &str = "work";

impl Case {
    /// Whether its program is in its [files](Case::files), and so nowhere on disk until a job starts.
    pub(crate) fn carries_files(&self) -> bool {
        !self.files.is_empty()
    }

    /// Writes its files for the job whose record is at `record`, and returns the case that finds them there.
    pub(crate) fn write_files(&self, record: &Path) -> Result<Self> {
        let case = Self { files: BTreeMap::new(), job_folder: Some(record.join(FOLDER)), ..self.clone() };
        let folder = case.working_folder();
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        for (name, text) in &self.files {
            // A bundle's jobs share one folder, so another may be reading the file, or have left a link in its place.
            let write = || {
                let mut partial = tempfile::Builder::new()
                    .permissions(Permissions::from_mode(0o644))
                    .tempfile_in(&folder)?;
                partial.write_all(text.as_bytes())?;
                Ok(partial.persist(folder.join(name))?)
            };
            write().map_err(Error::io("write", &folder.join(name)))?;
        }
        Ok(case)
    }

    /// Removes them again, and their folder unless the job has left something in it.
    pub(crate) fn remove_files(&self, record: &Path) {
        if self.bundled.is_none() {
            self.files.keys().for_each(|name| _ = fs::remove_file(record.join(FOLDER).join(name)));
            let _ = fs::remove_dir(record.join(FOLDER));
        }
    }

    pub(super) fn problem_with_files(&self) -> Result<(), String> {
        match self.files.keys().find(|name| Path::new(name).file_name().is_none_or(|it| it != name.as_str()))
        {
            Some(name) => Err(format!("a name in `files` has no folder, and {name:?} is not such a name")),
            None => Ok(()),
        }
    }
}
