//! What can go wrong, in terms that each driver turns into its vendor's codes.

use std::io;
use std::path::{Path, PathBuf};

/// The result of an operation on a virtual device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a virtual device failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The devices cannot be as described.
    #[error("invalid virtual device: {0}")]
    Config(String),
    /// The folder holds something other than a ledger that this version can read.
    #[error("{path:?} is not a usable device ledger: {reason}")]
    Format {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The host refused an operation on one of the ledger's files.
    #[error("cannot use {path:?}: {source}")]
    Io {
        /// The file at fault.
        path: PathBuf,
        /// The host's reason.
        source: io::Error,
    },
    /// The host refused a mapping, or the process has no addresses left.
    #[error("cannot map device memory: {0}")]
    Map(#[source] io::Error),
    /// The host refused a thread.
    #[error("cannot start a thread of the device: {0}")]
    Thread(#[source] io::Error),
    /// The job has no device of this number.
    #[error("there is no device {0}")]
    NoSuchDevice(u32),
    /// The buffer does not fit into what is left of the device.
    #[error("device {device} has {free} bytes free, too few for {requested}")]
    OutOfMemory {
        /// The device that was asked.
        device: u32,
        /// The bytes asked for.
        requested: u64,
        /// The bytes left.
        free: u64,
    },
    /// A size of zero, or a range that leaves its buffer.
    #[error("the range is empty or out of bounds")]
    InvalidRange,
    /// The address is not that of a buffer of the kind that the operation needs.
    #[error("no suitable buffer is at this address")]
    InvalidAddress,
    /// The range is already in use.
    #[error("the range is already in use")]
    Occupied,
    /// The bytes are not a handle from this ledger.
    #[error("not an IPC handle of this device")]
    InvalidHandle,
    /// The buffer's owner has freed it, or has died.
    #[error("the buffer of this IPC handle has been freed")]
    StaleHandle,
    /// A process tried to import its own buffer.
    #[error("the IPC handle is this process's own")]
    OwnHandle,
}

/// The name of a marker file that is created beside a file that could not be written because the disk was full.
pub(crate) const DISK_FULL: &str = "disk-full";

/// Names the file in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| {
            if matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
                // An empty file takes no block.
                let _ = std::fs::File::create(path.with_file_name(DISK_FULL));
            }
            Error::Io { path: path.to_owned(), source }
        })
    }
}
