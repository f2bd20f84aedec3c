use std::fs;
use std::path::{Path, PathBuf};

use rankle_toolchain::{Cache, CacheLock};

use crate::{Result, downloads};

/// A folder beside the downloads that goes when this is dropped.
///
/// Its name is fixed and locked, so that the next attempt clears what an interrupted one left.
pub(crate) struct Scratch {
    path: PathBuf,
    _lock: CacheLock,
}

impl Scratch {
    pub(crate) fn new(name: &str, cache: &Cache) -> Result<Self> {
        let scratch = Self { _lock: cache.lock(name)?, path: downloads::folder(cache).join(name) };
        scratch.clear();
        cache.create(&scratch.path)?;
        Ok(scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn clear(&self) {
        // Errors are ignored: the folder is usually absent, and otherwise the download that follows reports them.
        let _ = fs::remove_dir_all(&self.path);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.clear();
    }
}
