use std::io;
use std::path::{Path, PathBuf};

use crate::secrets;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a toolchain was not installed. Each message is one line, complete in itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a name, or a file that cannot be used.
    #[error(transparent)]
    Toolchain(#[from] rankle_toolchain::Error),
    /// `system` or a site's own toolchain, which rankle cannot install.
    #[error("toolchain {name:?} is not available: {}", one_line(reason))]
    Unavailable { name: String, reason: String },
    /// A toolchain whose package has left its archive, or that this machine lacks the means to get. Runs skip it.
    #[error("{}", one_line(reason))]
    Unobtainable { reason: String },
    /// A download is needed, and not allowed.
    #[error("cannot download {} while offline; run `rankle toolchain install` online first", one_line(what))]
    Offline { what: String },
    /// A version that no source has.
    #[error("unknown version {given:?} of {package}; did you mean {nearest:?}?")]
    UnknownVersion { package: &'static str, given: String, nearest: String },
    /// Packages that are missing, or do not go together.
    #[error("cannot resolve the packages of {name}: {}", one_line(reason))]
    Unsolvable { name: String, reason: String },
    /// A registry or mirror that did not deliver.
    #[error("cannot download {}: {}", one_line(what), one_line(reason))]
    Download { what: String, reason: String },
    /// A download that is not the file that was asked for.
    #[error("refused {}: its SHA-256 is {found}, not {}", one_line(file), one_line(expected))]
    Hash { file: String, expected: String, found: String },
    /// A verified archive that cannot be unpacked.
    #[error("cannot unpack {}: {}", one_line(file), one_line(reason))]
    Unpack { file: String, reason: String },
    /// An image that the engine did not build or pull.
    #[error("cannot {action} the image {name:?}: {}; {advice}", one_line(reason))]
    Image { action: &'static str, name: String, reason: String, advice: String },
    /// A cache whose path toolchains cannot work under.
    #[error("cannot install under {path:?}: {reason}; set RANKLE_CACHE to another folder")]
    CachePath { path: PathBuf, reason: &'static str },
}

/// For `map_err`: says what was being done, and to which path.
pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| rankle_toolchain::Error::io(action, path)(cause).into()
}

/// Joins `text` into one short line, without the control characters and passwords that servers, solvers and pip may
/// print.
fn one_line(text: &str) -> String {
    const LONGEST: usize = 600;
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.map(secrets::word).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
