use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankle_protocol::full_disk;
use rankle_protocol::names::UnknownName;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A mistake in a name or a setting, or a file that cannot be used. Each message is complete in itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name that is not among the valid ones.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    /// Text that is not of the form wanted.
    #[error("{given:?} is not a {what}: {hint}")]
    Malformed {
        /// What the text should have been, such as `version`.
        what: &'static str,
        /// The text.
        given: String,
        /// How to write one.
        hint: String,
    },
    /// A mistake in `rankle.toml`.
    #[error("{}:{line}: {}", file.display(), message.replace(char::is_control, " "))]
    Config {
        /// The file.
        file: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        message: String,
    },
    /// Settings or cases that were found by walking upwards, and are somebody else's.
    #[error("{path:?} {problem}, and could run any program as you; if you trust it, {remedy}")]
    Untrusted {
        /// The file or folder.
        path: PathBuf,
        /// Why the file does not count as the user's.
        problem: String,
        /// How to name it on purpose.
        remedy: String,
    },
    /// A variable with a value that makes no sense.
    #[error("{name}={value:?}: expected {expected}")]
    Variable {
        /// Its name.
        name: &'static str,
        /// Its value.
        value: String,
        /// What it must hold.
        expected: &'static str,
    },
    /// A container image that jobs cannot run in.
    #[error("cannot use the image {name:?}: {}", reason.replace(char::is_control, " "))]
    Image {
        /// Its name.
        name: String,
        /// Why the image cannot be used.
        reason: String,
    },
    /// A file or folder that cannot be used.
    #[error("cannot {action} {path:?}: {}", explain(path, cause))]
    Io {
        /// What was being done.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`: says what was being done, and to which path.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn malformed(what: &'static str, given: &str, hint: impl Into<String>) -> Self {
        Self::Malformed { what, given: given.to_owned(), hint: hint.into() }
    }
}

/// Describes `cause`. For a full disk, the text says where that is mounted.
pub fn explain(path: &Path, cause: &io::Error) -> String {
    match mount_point(path).filter(|_| full_disk::is_cause_of(cause)) {
        Some(disk) => format!("the disk at {disk:?} has no room ({cause}); free some, or choose another"),
        None => cause.to_string(),
    }
}

/// Returns the mount point of `path`, or of its nearest existing parent.
fn mount_point(path: &Path) -> Option<PathBuf> {
    let real = path.ancestors().find_map(|path| path.canonicalize().ok())?;
    let device = |path: &Path| path.metadata().map(|it| it.dev()).ok();
    real.ancestors().take_while(|folder| device(folder) == device(&real)).last().map(Path::to_owned)
}
