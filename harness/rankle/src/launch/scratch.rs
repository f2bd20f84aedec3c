//! A job's temporary folders. Those of a run that was killed are removed by the next one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use rankle_protocol::plan::Plan;

use super::disks;
use crate::{Error, Namespace, Result};

const PREFIX: &str = "rankle-";
const SHARED_MEMORY: &str = "/dev/shm";
/// Where Open MPI puts the segments that a killed rank leaves behind. MPICH and UCX unlink theirs at once.
const SEGMENT_FOLDERS: [&str; 4] = [
    "OMPI_MCA_btl_sm_backing_directory",
    "OMPI_MCA_btl_vader_backing_directory",
    "OMPI_MCA_osc_rdma_backing_directory",
    "OMPI_MCA_osc_sm_backing_directory",
];

/// The file that shows a folder to be ours, and is locked while that is in use. It has the host's name,
/// since a shared file system may not show us the locks of other hosts.
static CLAIM: LazyLock<String> = LazyLock::new(|| {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    format!(".rankle-job@{}", host.trim().replace('/', "_"))
});

/// A folder that goes when this is dropped.
pub struct Scratch {
    folder: tempfile::TempDir,
    /// Closed first, or NFS would keep it under another name, and the folder with it.
    claim: Option<File>,
}

impl Scratch {
    /// Launchers put sockets there, whose paths must be short.
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let usual = std::env::temp_dir();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
        let is_short = |text: &str| text.len() <= 24 && text.starts_with('/') && text.chars().all(is_plain);
        let fits = usual.to_str().is_some_and(is_short) && !usual.starts_with(SHARED_MEMORY);
        let parent = if fits { usual } else { "/tmp".into() };
        SWEEP.call_once(|| [&parent, Path::new(SHARED_MEMORY)].into_iter().for_each(sweep));
        Self::under(&parent).map_err(Error::io("write to", &parent))
    }

    /// A folder in the machine's own `/dev/shm`, if the job of `plan` would leave its segments there.
    pub fn for_segments(plan: &Plan) -> Result<Option<Self>> {
        if plan.namespaces.contains(&Namespace::Mount) || plan.uses_daemon {
            return Ok(None);
        }
        // Open MPI does without a /dev/shm that cannot be written.
        let Ok(scratch) = Self::under(SHARED_MEMORY.as_ref()) else { return Ok(None) };
        disks::ensure_room(scratch.path()).map(|()| Some(scratch))
    }

    /// The variables that send segments here, unless the user has chosen a place.
    pub fn segment_variables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let is_chosen = SEGMENT_FOLDERS.iter().any(|name| std::env::var_os(name).is_some());
        SEGMENT_FOLDERS.into_iter().filter(move |_| !is_chosen).map(|name| (name, self.path()))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn under(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // It is locked before it has its name, so no sweep finds it free. Without locks it never gets that name.
        let draft = folder.path().join(".claim");
        let claim = File::create(&draft)?;
        if claim.try_lock().is_ok() {
            fs::rename(draft, folder.path().join(&*CLAIM))?;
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
