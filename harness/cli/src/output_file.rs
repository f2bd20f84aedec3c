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
    /// What messages call this kind, such as `bundle`.
    pub name: &'static str,
    /// Tells whether a file is of this kind.
    pub recognizes: fn(File) -> bool,
}

/// Reads enough of a text file to tell its kind.
pub fn start_of(file: File) -> String {
    let mut start = Vec::new();
    let _ = file.take(64 << 10).read_to_end(&mut start);
    String::from_utf8_lossy(&start).into_owned()
}

impl Kind {
    /// Fails if writing to `path` would destroy a file that is not of this kind.
    pub fn check(self, path: &Path) -> Result<()> {
        ensure!(
            !path.ends_with(rankle::CaseResult::FILE),
            "{path:?} is where results are kept; name another file"
        );
        let is_free = match path.metadata() {
            Ok(file) if file.is_file() => {
                file.len() == 0 || is_standard_output(&file) || File::open(path).is_ok_and(self.recognizes)
            }
            // Writing to a pipe or a terminal destroys nothing, but writing to a block device does.
            Ok(file) => !std::os::unix::fs::FileTypeExt::is_block_device(&file.file_type()),
            Err(_) => !path.is_symlink(),
        };
        ensure!(
            is_free,
            "{path:?} already exists, and is not a {} that rankle wrote; remove it, or name another file",
            self.name
        );
        Ok(())
    }

    /// Writes `bytes` atomically, since the disk may be full and another run may be writing the same file.
    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.check(path)?;
        let written = match path.metadata() {
            Ok(file) if is_standard_output(&file) => Pipe(io::stdout()).write_all(bytes),
            // Write an empty file in place, since whoever created it for us may have it open.
            Ok(file) if !file.is_file() || file.len() == 0 => fs::write(path, bytes),
            _ => replace(path, bytes),
        };
        written.with_context(|| format!("cannot write {path:?}"))
    }
}

fn is_standard_output(file: &fs::Metadata) -> bool {
    fs::metadata("/dev/stdout").is_ok_and(|output| (output.dev(), output.ino()) == (file.dev(), file.ino()))
}

/// Replaces a file atomically. An existing file keeps its permissions, and a symbolic link is followed.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let earlier = path.metadata().ok().map(|file| file.permissions());
    let path = &if earlier.is_some() { path.canonicalize()? } else { path.to_owned() };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder)?;
    let permissions = earlier.clone().unwrap_or(Permissions::from_mode(0o666));
    let mut temporary =
        tempfile::Builder::new().prefix(".rankle-").permissions(permissions).tempfile_in(folder)?;
    // Set the permissions again, since the umask has reduced them.
    earlier.into_iter().try_for_each(|permissions| temporary.as_file().set_permissions(permissions))?;
    temporary.write_all(bytes)?;
    Ok(temporary.persist(path).map(drop)?)
}
