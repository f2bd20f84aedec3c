use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The folder that holds downloads, installed toolchains and built payloads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cache {
    root: PathBuf,
}

/// Excludes other threads and processes until it is dropped, or its process dies.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct CacheLock {
    _file: File,
}

impl Cache {
    /// A cache at `root`, which need not exist yet. A relative path starts at the working folder.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self { root: std::path::absolute(&root).map_or(root, |root| root.components().collect()) }
    }

    /// The folder, as an absolute path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Waits for the lock called `name`, and takes it.
    pub fn lock(&self, name: &str) -> Result<CacheLock> {
        let folder = self.root.join("locks");
        fs::create_dir_all(&folder).map_err(Error::io("write to the cache", &self.root))?;
        let path = folder.join(format!("{}.lock", name.replace('/', "%")));
        // Opened for writing, without which NFS refuses an exclusive lock.
        let file = File::options().append(true).create(true).open(&path).map_err(Error::io("open", &path))?;
        file.lock().map_err(Error::io("lock", &path))?;
        Ok(CacheLock { _file: file })
    }
}
