//! Writes a reproducer into a folder, where it replaces only the unchanged files of an earlier one.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{File, Reproducer};

/// The file that lists what was written.
pub const LIST: &str = ".reproducer.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct List {
    format: u32,
    /// The SHA-256 of each file.
    files: BTreeMap<PathBuf, String>,
}

impl Reproducer {
    /// Writes its files into `folder`. If any is in the way of a file that rankle did not write, it writes none.
    pub fn write(&self, folder: &Path) -> Result<()> {
        ensure!(folder.is_dir() || !exists(folder), "{folder:?} is not a folder");
        let earlier = unchanged_files(folder)?;
        for name in self.files.keys() {
            let is_free = !exists(&folder.join(name)) && is_within(folder, name);
            ensure!(is_free || earlier.contains(name), not_ours(&folder.join(name)));
        }
        for name in
            earlier.iter().map(PathBuf::as_path).chain(exists(&folder.join(LIST)).then_some(LIST.as_ref()))
        {
            fs::remove_file(folder.join(name))
                .with_context(|| format!("cannot replace {:?}", folder.join(name)))?;
        }
        let files = self.files.iter().map(|(name, file)| (name.clone(), hash(&file.bytes))).collect();
        // The list comes first, so that a write which is cut short can be repeated.
        create(&folder.join(LIST), &serde_json::to_string(&List { format: FORMAT, files })?.into())?;
        self.files.iter().try_for_each(|(name, file)| create(&folder.join(name), file))
    }
}

/// The files of an earlier reproducer in `folder` that are still as they were written.
fn unchanged_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let path = folder.join(LIST);
    if !exists(&path) {
        return Ok(Vec::new());
    }
    let list = read_plain(&path).and_then(|bytes| serde_json::from_slice::<List>(&bytes).ok());
    let list = list.filter(|list| list.format == FORMAT).with_context(|| not_ours(&path))?;
    let is_unchanged = |(name, written): &(PathBuf, String)| {
        is_within(folder, name)
            && read_plain(&folder.join(name)).is_some_and(|bytes| hash(&bytes) == *written)
    };
    Ok(list.files.into_iter().filter(is_unchanged).map(|(name, _)| name).collect())
}

/// Whether the way from `folder` to `name` leads only through real folders, or ones that are yet to be made.
fn is_within(folder: &Path, name: &Path) -> bool {
    let mut above = name.ancestors().skip(1).filter(|it| it.file_name().is_some());
    name.components().all(|part| matches!(part, Component::Normal(_)))
        && above.all(|it| folder.join(it).symlink_metadata().ok().is_none_or(|entry| entry.is_dir()))
}

fn not_ours(path: &Path) -> String {
    format!("{path:?} is in the way, and is not as rankle wrote it; remove it, or name another folder")
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The content of `path`, if that is a regular file and not a link to one.
fn read_plain(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|entry| entry.is_file()).and_then(|_| fs::read(path).ok())
}

fn hash(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn create(path: &Path, file: &File) -> Result<()> {
    let write = || {
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        let mode = if file.is_executable { 0o777 } else { 0o666 };
        fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.bytes)
    };
    write().with_context(|| format!("cannot write {path:?}"))
}
