//! Keeping code objects that took long to unpack.
//!
//! RCCL's lies 689 MB into a compressed stream. The first rank that needs it writes it to the folder in
//! [`CODE_CACHE_VARIABLE`], for all later jobs. A job that has no such folder, or cannot write there, keeps it beside
//! its ledger for its own ranks.
//!
//! A file gets its name only when it is complete. Only the ranks of one job wait for each other: a job that waited for
//! another would make no progress, and seem to hang.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rankle_device_model::{CODE_CACHE_VARIABLE, DEVICE_VARIABLE};
use rankle_fatbin::offload::Compressed;

use crate::{Error, Result};

/// The start of each file's name. The number is the version of this format.
const PREFIX: &str = "gfx90a-1-";

/// How many files a folder keeps. Each build of a library adds one.
const MOST_FILES: usize = 16;

/// Opens the code object of the bundle with this `header`. If it is not kept yet, `unpack` writes it.
pub fn file(header: &Compressed, unpack: impl Fn(&mut File) -> Result<()>) -> Result<File> {
    let Compressed { hash, unpacked_bytes, packed_bytes, .. } = header;
    let name = format!("{PREFIX}{hash:016x}-{unpacked_bytes}-{}", packed_bytes.unwrap_or(0));
    let folder = |variable| std::env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    let of_job = folder(DEVICE_VARIABLE).ok_or_else(|| Error::Unsupported("a job with no ledger".into()))?;
    // Without a hash, the name would not tell two builds apart.
    let cache = folder(CODE_CACHE_VARIABLE).filter(|_| *hash != 0);

    let turn = File::open(&of_job)?;
    // Where locks do not work, each rank unpacks the object for itself.
    let _ = turn.lock();
    let kept = cache.iter().chain([&of_job]).find_map(|folder| open(&folder.join(&name)));
    let file = kept.map(Ok).unwrap_or_else(|| match cache.map(|cache| create(&cache, &name, &unpack)) {
        None | Some(Err(Error::Io(_))) => create(&of_job, &name, &unpack),
        Some(created) => created,
    });
    // Closing is not enough if another thread has forked meanwhile.
    let _ = turn.unlock();
    file
}

fn open(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    // The time tells which files are in use. It cannot be set in a cache that is read-only.
    let _ = file.set_modified(SystemTime::now());
    Some(file)
}

fn create(folder: &Path, name: &str, unpack: impl Fn(&mut File) -> Result<()>) -> Result<File> {
    let partial = folder.join(format!("{name}.{:x}.partial", RandomState::new().hash_one(name)));
    let mut file = File::create_new(&partial)?;
    let _ = remove_oldest(folder);
    let written = unpack(&mut file)
        .and_then(|()| Ok(file.sync_data().and_then(|()| fs::rename(&partial, folder.join(name)))?));
    written.map(|()| file).inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// This also removes, in time, what a killed writer has left. A process that has mapped a file keeps it.
fn remove_oldest(folder: &Path) -> io::Result<()> {
    let ours =
        fs::read_dir(folder)?.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(PREFIX));
    let mut files =
        Vec::from_iter(ours.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))));
    files.sort();
    files.into_iter().rev().skip(MOST_FILES).try_for_each(|(_, path)| fs::remove_file(path))
}
