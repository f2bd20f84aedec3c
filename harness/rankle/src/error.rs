use std::io;
use std::path::{Path, PathBuf};

use rankle_protocol::fault::BadFault;
use rankle_protocol::names::UnknownName;
use rankle_toolchain::explain;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A wrong call or a failed set-up. What a stack does in a job is never an error, but a verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a toolchain's name or in the settings.
    #[error(transparent)]
    Toolchain(#[from] rankle_toolchain::Error),
    /// A name that is not among the valid ones.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    /// An invalid fault.
    #[error(transparent)]
    Fault(#[from] BadFault),
    /// A case that cannot be run as it is written.
    #[error("{0}")]
    Case(String),
    /// The user's program is missing, or does not compile.
    #[error("{0}")]
    Program(String),
    /// The payload is not there and cannot be built.
    #[error("{0}")]
    Payload(String),
    /// A job cannot be started on this machine with these settings.
    #[error("{0}")]
    Launch(String),
    /// The machine has a device that cannot be used, for this reason.
    #[error("{0}; pass --evidence virtual to run without it")]
    UnusableDevice(String),
    /// Untrusted code cannot be confined, for this reason.
    #[error(
        "this is somebody else's code, and it cannot be confined: {0}; \
         if you trust it with your files, variables and network, pass --trust"
    )]
    Unconfined(String),
    /// Files of an installed toolchain have changed, so that a job says nothing about the stack.
    #[error("the toolchain {name} is damaged: {problem}; run `rankle toolchain install {name}`")]
    Damaged {
        /// The toolchain.
        name: String,
        /// The first file that is wrong.
        problem: String,
    },
    /// A stored file is malformed.
    #[error("cannot read {path:?}: {problem}")]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A file or folder cannot be used.
    #[error("cannot {action} {path:?}: {}", explain(path, cause))]
    Io {
        /// What was being done.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// [`interrupt`](crate::interrupt()) was called.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |cause| Self::Io { action, path, cause }
    }
}
