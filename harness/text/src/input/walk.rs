//! Finds the files under a path, also within tar archives.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::WalkDir;

const ARCHIVES: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".tar.zst"];

/// What [`walk`] hands the files to.
pub trait Visitor {
    /// Reads one file, whose bytes are not yet [decoded](super::decode).
    fn read(&mut self, path: &Path, file: &mut dyn Read) -> io::Result<()>;

    /// Takes note of a file in a folder or an archive that could not be read.
    fn skip(&mut self, path: &Path, reason: &io::Error);
}

/// Visits one file, or every file in an archive, or those under a folder in the order of their names.
/// It fails only if `path` itself cannot be read.
pub fn walk(path: &Path, visitor: &mut impl Visitor) -> io::Result<()> {
    if path.is_dir() { walk_folder(path, visitor) } else { visit_file(path, visitor) }
}

fn walk_folder(folder: &Path, visitor: &mut impl Visitor) -> io::Result<()> {
    folder.read_dir()?;
    // Links such as `latest` lead to a file a second time.
    let mut seen = HashSet::new();
    let mut is_new = |it: Metadata| seen.insert((it.dev(), it.ino()));
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.metadata().map_or(true, &mut is_new)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                visit_file(entry.path(), visitor).unwrap_or_else(|error| visitor.skip(entry.path(), &error));
            }
            // Opening a pipe would wait for its writer.
            Ok(_) => {}
            // An error with no I/O error in it is a link to a folder above, which is being read already.
            Err(error) => {
                if let Some(reason) = error.io_error() {
                    visitor.skip(error.path().unwrap_or(folder), reason);
                }
            }
        }
    }
    Ok(())
}

fn visit_file(path: &Path, visitor: &mut impl Visitor) -> io::Result<()> {
    let mut file = File::open(path)?;
    if !ARCHIVES.iter().any(|ending| path.to_string_lossy().ends_with(ending)) {
        return visitor.read(path, &mut file);
    }
    for entry in tar::Archive::new(super::unpack(file)?).entries()? {
        let mut entry = entry?;
        let inner = path.join(entry.path()?);
        if entry.header().entry_type().is_file() {
            visitor.read(&inner, &mut entry).unwrap_or_else(|error| visitor.skip(&inner, &error));
        }
    }
    Ok(())
}
