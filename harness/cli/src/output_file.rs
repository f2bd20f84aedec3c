//! Writing a file that the user has named, without ever replacing one that is not rankle's.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rankle_text::output::Pipe;

/// A kind of file that rankle writes.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Such as `bundle`.
    pub name: &'static str,
    /// Whether this file is one.
    pub is_one: fn(File) -> bool,
}

/// Enough of a text file to tell what it is.
pub fn start_of(file: File) -> String {
    let mut start = Vec::new();
    let _ = file.take(64 << 10).read_to_end(&mut start);
    String::from_utf8_lossy(&start).into_owned()
}

impl Kind {
    /// Fails if writing to `path` would lose something.
    pub fn check(self, path: &Path) -> Result<()> {
        ensure!(
            !path.ends_with(rankle::CaseResult::FILE),
            "{path:?} is where results are kept; name another file"
        );
        let is_free = match path.metadata() {
            Ok(file) if file.is_file() => {
                file.len() == 0 || is_standard_output(&file) || File::open(path).is_ok_and(self.is_one)
            }
            // A pipe or a terminal holds nothing, unlike a disk.
            Ok(file) => !std::os::unix::fs::FileTypeExt::is_block_device(&file.file_type()),
            Err(_) => !path.is_symlink(),
        };
        ensure!(
            is_free,
            "{path:?} is there already, and is no {} of rankle's; remove it, or name another file",
            self.name
        );
        Ok(())
    }

    /// Writes `bytes` whole or not at all: the disk may be full, and another run may be writing the same file.
    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.check(path)?;
        let written = match path.metadata() {
            Ok(file) if is_standard_output(&file) => Pipe(io::stdout()).write_all(bytes),
            // Whoever made an empty file for us may have it open.
            Ok(file) if !file.is_file() || file.len() == 0 => fs::write(path, bytes),
            _ => replace(path, bytes),
        };
        written.with_context(|| format!("cannot write {path:?}"))
    }
}

fn is_standard_output(file: &fs::Metadata) -> bool {
    fs::metadata("/dev/stdout").is_ok_and(|output| (output.dev(), output.ino()) == (file.dev(), file.ino()))
}

/// Writes `bytes` whole or not at all. A file that is there keeps its permissions, and a link to it stays one.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let earlier = path.metadata().ok().map(|file| file.permissions());
    let path = &if earlier.is_some() { path.canonicalize()? } else { path.to_owned() };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder)?;
    let permissions = earlier.clone().unwrap_or(Permissions::from_mode(0o666));
    let mut draft =
        tempfile::Builder::new().prefix(".rankle-").permissions(permissions).tempfile_in(folder)?;
    // The umask has taken its share of those.
    earlier.into_iter().try_for_each(|permissions| draft.as_file().set_permissions(permissions))?;
    draft.write_all(bytes)?;
    Ok(draft.persist(path).map(drop)?)
}
