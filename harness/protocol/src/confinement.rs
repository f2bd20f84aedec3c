//! What untrusted code may access, and the clean-up of the folders that it wrote to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The name of the user in a confined job, whoever that is outside.
pub const USER_NAME: &str = "user";
/// The name of the host in a confined job.
pub const HOST_NAME: &str = "localhost";

/// The parts of the machine that a confined job, or its compiler, can access. Paths that do not exist are ignored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Files, folders and device nodes that the job sees read-only, under their own paths.
    pub readable: BTreeSet<PathBuf>,
    /// Folders that the job can change.
    pub writable: BTreeSet<PathBuf>,
    /// The folder in which the job starts.
    pub working_folder: PathBuf,
    /// The job's environment. The supervisor runs without it, since variables such as `LD_PRELOAD` load code.
    pub env: BTreeMap<String, String>,
}

/// Leaves only plain files and folders under `folder`, so that nothing which reads or writes there later is led
/// elsewhere by a link, or blocked by a pipe. No confined process may be alive.
///
/// Entries with one of the `unwanted` names are removed too.
pub fn make_plain(folder: &Path, unwanted: &[&str]) -> io::Result<()> {
    const SET_ID_AND_STICKY: u32 = 0o7000;
    let set_mode = |path: &Path, owner_needs: u32| {
        let mode = path.symlink_metadata()?.permissions().mode();
        let plain = mode & !SET_ID_AND_STICKY | owner_needs;
        if plain == mode { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(plain)) }
    };
    set_mode(folder, 0o700)?;
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let (path, is_wanted) = (entry.path(), !unwanted.iter().any(|name| entry.file_name() == *name));
        match entry.file_type()? {
            kind if kind.is_dir() && is_wanted => make_plain(&path, unwanted)?,
            kind if kind.is_dir() => make_plain(&path, &[]).and_then(|()| fs::remove_dir_all(&path))?,
            kind if kind.is_file() && is_wanted => set_mode(&path, 0o600)?,
            _ => fs::remove_file(&path)?,
        }
    }
    Ok(())
}
