//! A job's temporary folder. Those of a run that was killed are removed by the next one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use crate::{Error, Result};

const PREFIX: &str = "rankle-";

/// The name of the file that marks a folder as ours, and is locked while the folder is in use. It includes the host's
/// name, since a shared file system may not show us the locks of other hosts.
static CLAIM: LazyLock<String> = LazyLock::new(|| {
    format!(".rankle-job@{}", rustix::system::uname().nodename().to_string_lossy().replace('/', "_"))
});

/// A temporary folder that is removed when this is dropped.
pub struct Scratch {
    folder: tempfile::TempDir,
    /// The lock file. It is closed first, or NFS would keep it under another name, and the folder with it.
    claim: Option<File>,
}

impl Scratch {
    /// Creates the folder under a short path, since launchers put sockets there.
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let usual = std::env::temp_dir();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
        let is_short = |text: &str| text.len() <= 24 && text.starts_with('/') && text.chars().all(is_plain);
        let fits = usual.to_str().is_some_and(is_short) && !usual.starts_with("/dev/shm");
        let parent = if fits { usual } else { "/tmp".into() };
        SWEEP.call_once(|| sweep(&parent));
        Self::under(&parent).map_err(Error::io("write to", &parent))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn under(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // Lock the file before it gets its name, so that no sweep finds it unlocked. Without locks it never gets that
        // name.
        let unclaimed = folder.path().join(".claim");
        let claim = File::create(&unclaimed)?;
        if claim.try_lock().is_ok() {
            fs::rename(unclaimed, folder.path().join(&*CLAIM))?;
        }
        Ok(Self { folder, claim: Some(claim) })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.claim.take();
    }
}

/// Removes this user's folders that nobody claims any more.
fn sweep(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
    });
    let is_abandoned = |folder: &PathBuf| {
        File::options().write(true).open(folder.join(&*CLAIM)).is_ok_and(|claim| claim.try_lock().is_ok())
    };
    for folder in ours.map(|entry| entry.path()).filter(is_abandoned) {
        let _ = fs::remove_dir_all(folder);
    }
}
