//! What a stranger's code may reach, and the clean-up of the folders that it wrote to.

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

/// All that a confined job, or its compiler, gets of the machine. Paths that do not exist are passed over.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Files, folders and device nodes that it sees under their own paths, and cannot change.
    pub readable: BTreeSet<PathBuf>,
    /// Folders that it can change.
    pub writable: BTreeSet<PathBuf>,
    /// Where it starts.
    pub working_folder: PathBuf,
    /// Its environment. The supervisor runs without it, since `LD_PRELOAD` and its kin are code too.
    pub env: BTreeMap<String, String>,
}

/// Leaves only plain files and folders under `folder`, so that nothing which reads or writes there later is led
/// elsewhere by a link, or blocked by a pipe. No confined process may be alive.
///
/// Entries with one of the `unwanted` names go too.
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
