//! Reading a record's files, whether they are in its archive or beside it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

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
    pub fn under(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let start = folder.strip_prefix(self.folder).unwrap_or(folder);
        let names = self.packed.range(start.to_owned()..).map(|(name, _)| name);
        let packed = names.take_while(|it| it.starts_with(start)).map(|it| self.folder.join(it));
        let loose =
            WalkDir::new(folder).min_depth(1).into_iter().flatten().filter(|it| it.file_type().is_file());
        packed.chain(loose.map(DirEntry::into_path)).collect()
    }
}

/// Fails if `path` is a link, which in somebody else's record could lead to any of the user's files.
pub fn refuse_link(path: &Path) -> io::Result<()> {
    if path.is_symlink() { Err(io::Error::other("a record holds no links")) } else { Ok(()) }
}

pub fn open_plain(path: &Path) -> io::Result<File> {
    refuse_link(path).and_then(|()| File::open(path))
}
