//! Reading a record's files, whether they are in its archive or beside it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::archive::Packed;

/// The files of one record. Each is asked for by the path that it has when it is not packed.
pub struct Files<'a> {
    pub folder: &'a Path,
    pub packed: Packed,
}

impl Files<'_> {
    pub fn open(&self, path: &Path) -> io::Result<Box<dyn BufRead + '_>> {
        match path.strip_prefix(self.folder).ok().and_then(|name| self.packed.get(name)) {
            Some(bytes) => Ok(Box::new(&bytes[..])),
            None => Ok(Box::new(BufReader::new(open_plain(path)?))),
        }
    }

    /// The plain files under `folder`, in order of name.
    pub fn under(&self, folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
        let start = folder.strip_prefix(self.folder).unwrap_or(folder);
        let names = self.packed.range(start.to_owned()..).map(|(name, _)| name);
        let mut paths = names.take_while(|it| it.starts_with(start)).map(|it| self.folder.join(it)).collect();
        add_files_under(folder, &mut paths).map(|()| paths)
    }
}

/// Fails if `path` is a link, which in somebody else's record could lead to any of the user's files.
pub fn refuse_link(path: &Path) -> io::Result<()> {
    if path.is_symlink() { Err(io::Error::other("a record holds no links")) } else { Ok(()) }
}

pub fn open_plain(path: &Path) -> io::Result<File> {
    refuse_link(path).and_then(|()| File::open(path))
}

fn add_files_under(folder: &Path, paths: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => add_files_under(&entry.path(), paths)?,
            kind if kind.is_file() => drop(paths.insert(entry.path())),
            _ => {}
        }
    }
    Ok(())
}
