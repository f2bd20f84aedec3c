//! Detects full disks. On one, a stack fails and ranks cannot record anything, so such a job gets an error instead of
//! a verdict.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rankle_protocol::full_disk;
use rankle_protocol::layout::JobDir;
use rankle_protocol::plan::Plan;

use crate::{Error, Namespace, Rank, Result};

/// A disk with less room counts as full. The remainder is for the run's results and report.
const LEAST_ROOM: usize = 1 << 20;
const LEAST_FILES: u64 = 16;
/// How often the disks are checked. A stack removes its files as it fails, so a disk may be full only for a moment.
const INTERVAL: Duration = Duration::from_millis(20);

/// Watches the disks of a job's record and temporary folder until it is dropped.
pub struct Disks {
    folders: [PathBuf; 2],
    /// The first folder whose disk was seen full.
    full: Arc<OnceLock<PathBuf>>,
    _stop: Sender<()>,
}

impl Disks {
    /// Starts watching. Fails if a disk is full already.
    pub fn watch(record: &Path, scratch: &Path) -> Result<Self> {
        let (folders, (stop, stopped)) = ([record, scratch].map(Path::to_owned), channel());
        folders.iter().try_for_each(|folder| ensure_room(folder))?;
        let disks = Self { folders: folders.clone(), full: Arc::default(), _stop: stop };
        let full = disks.full.clone();
        // Skip a disk that only looks full, as was just shown, or every check would write to it.
        let folders = Vec::from_iter(folders.into_iter().filter(|folder| !looks_full(folder)));
        let look = move || {
            while full.get().is_none() && stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                folders.iter().filter(|folder| is_full(folder)).for_each(|it| drop(full.set(it.clone())));
            }
        };
        std::thread::Builder::new().spawn(look).map_err(Error::io("watch", record))?;
        Ok(disks)
    }

    /// Fails if a disk has been full since [`Disks::watch`].
    pub fn check(&self, ranks: u32) -> Result<()> {
        let job = JobDir(self.folders[0].clone());
        let mut written = (0..ranks).map(|rank| job.rank(Rank(rank)).0).chain([job.0.clone()]);
        match self.full.get() {
            Some(folder) => Err(full(folder)),
            None if written.any(|folder| full_disk::is_noted_in(&folder)) => Err(full(&job.0)),
            None => self.folders.iter().try_for_each(|folder| ensure_room(folder)),
        }
    }
}

/// Fails if the job would use the machine's own `/dev/shm`, and that is full. Later a leak may be what fills it.
pub fn check_shared_memory(plan: &Plan) -> Result<()> {
    let (folder, is_used) =
        (Path::new("/dev/shm"), !plan.namespaces.contains(&Namespace::Mount) && !plan.uses_daemon);
    if is_used && is_full(folder) { Err(no_room_in(folder)) } else { Ok(()) }
}

fn ensure_room(folder: &Path) -> Result<()> {
    if is_full(folder) { Err(full(folder)) } else { Ok(()) }
}

/// Builds the error. It names the parent of the job's folder, since the folder itself will be gone.
pub fn full(folder: &Path) -> Error {
    no_room_in(folder.parent().unwrap_or(folder))
}

fn no_room_in(folder: &Path) -> Error {
    let cause = std::io::Error::new(std::io::ErrorKind::StorageFull, "a job needs 1 MiB to spare");
    Error::io("run a job in", folder)(cause)
}

fn looks_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM as u64
            || disk.f_files > 0 && disk.f_ffree < LEAST_FILES
    })
}

/// Whether the disk of `folder` is full. Only a failed write proves it: root has a reserve, and some file systems
/// report wrong figures.
fn is_full(folder: &Path) -> bool {
    let write = || {
        let files = (0..LEAST_FILES).map(|_| tempfile::tempfile_in(folder));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        (&files[0]).write_all(&vec![1; LEAST_ROOM]).and_then(|()| files[0].sync_data())
    };
    looks_full(folder) && write().is_err_and(|error| full_disk::is_cause_of(&error))
}
