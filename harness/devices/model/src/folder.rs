//! The files in a ledger's folder.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::AtPath;

pub(crate) const DESCRIPTION: &str = "device.json";
pub(crate) const TABLE: &str = "ledger";
pub(crate) const BUFFERS: &str = "buffers";
pub(crate) const EVENTS: &str = "events";
pub(crate) const UNSUPPORTED: &str = "unsupported";
/// Exists once a kernel has been launched.
pub(crate) const KERNEL_LAUNCH: &str = "kernel_launch";
pub(crate) const KERNEL_FAULTS: &str = "kernel_faults";

#[derive(Clone, Debug)]
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    /// Opens the table anew. Each opening has locks of its own, so threads exclude each other too.
    pub fn open_table(&self) -> Result<(PathBuf, File)> {
        let path = self.0.join(TABLE);
        let file = open_existing(&path)?;
        Ok((path, file))
    }

    /// The file that holds a buffer's bytes.
    pub fn contents(&self, buffer: u64) -> PathBuf {
        self.0.join(BUFFERS).join(buffer.to_string())
    }

    /// The file in which a driver may describe a buffer to other processes.
    pub fn label(&self, buffer: u64) -> PathBuf {
        self.contents(buffer).with_extension("label")
    }
}

pub(crate) fn open_existing(path: &Path) -> Result<File> {
    File::options().read(true).write(true).open(path).at(path)
}
