//! Estimates the device memory that loading a CUDA or HIP library takes, from the file alone.
//!
//! ```no_run
//! use rankle_libcost::Library;
//!
//! let library = Library::open("libnccl.so.2")?;
//! let cost = library.cost(&"sm_90".parse()?)?;
//! println!("{} kernels, {:?} bytes", cost.kernels, cost.estimated_bytes);
//! # Ok::<(), rankle_libcost::Error>(())
//! ```
//!
//! A *module* is the device code of one source file, or of one device link. It has an *image* for
//! each architecture that it was built for, of which the driver loads one. [`Contents`] lists the
//! images from their headers, [`Library`] holds those that were unpacked and measured, and a
//! [`Report`] adds them up for each device.

#![warn(missing_docs)]

mod arch;
mod baseline;
mod budget;
mod changes;
mod contents;
mod cuda;
mod files;
mod groups;
mod hip;
mod host;
mod image;
mod input;
mod library;
mod names;
mod report;
mod text;
mod work;

use std::path::PathBuf;

pub use arch::Arch;
pub use baseline::{Baseline, SavedReport};
pub use budget::Budget;
pub use contents::Contents;
pub use groups::{Family, View};
pub use library::{Cost, Library};
pub use report::{Options, Report};
pub use work::Progress;

/// Why a library could not be read or judged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// One of several files, or a member of a wheel, could not be read.
    #[error("cannot read {path:?}: {cause}")]
    InFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// A wheel or a folder holds no library with device code.
    #[error("no device code: no library, executable or fat binary in {0:?} has any")]
    NothingFound(PathBuf),
    /// A member of a wheel could not be copied out.
    #[error("cannot unpack it into the temporary folder (set TMPDIR to use another): {0}")]
    Unpacking(std::io::Error),
    /// The file is of another kind, which is named.
    #[error("this is {0}; expected a 64-bit little-endian ELF file, a fat binary, a wheel or a folder")]
    Foreign(&'static str),
    /// The file is an ELF file for the host alone.
    #[error("no device code: the file has no filled .nv_fatbin or .hip_fatbin section")]
    NoDeviceCode,
    /// The file ends early or contradicts itself.
    #[error("the file is truncated or damaged: {0}")]
    Damaged(String),
    /// The file uses a feature that this reader does not know.
    #[error("unsupported {0}")]
    Unsupported(String),
    /// The file passes one of the limits that bound memory use.
    #[error("the file claims more than the limit of {limit} {what}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that is accepted.
        limit: u64,
    },
    /// The text names no architecture.
    #[error("{0:?} is not an architecture; write it like sm_90 or gfx90a")]
    BadArch(String),
    /// Nothing in the library runs on the architecture.
    #[error("no code runs on {arch}; the library has {available}")]
    NoCodeFor {
        /// The architecture asked for.
        arch: Arch,
        /// The architectures that the library has.
        available: String,
    },
    /// A budget was set, but no architecture has an estimate to compare with it.
    #[error("the budget cannot be checked: the driver would compile all code for {0} at load time")]
    NoEstimate(String),
    /// The text is neither a size nor a growth.
    #[error("{0:?} is not a size or a growth; write it like 200MiB, +10MiB or +5%")]
    BadBudget(String),
    /// A budget of growth was set without a baseline.
    #[error("a budget that starts with + is growth over a baseline: add --baseline")]
    NoBaseline,
    /// A budget of growth was set, but the baseline has no estimate to grow from.
    #[error("the budget cannot be checked: the baseline has no estimate for {0}")]
    NoBaselineEstimate(String),
    /// The text is not what `rankle libcost --json` prints.
    #[error("this is not the output of `rankle libcost --json`: {0}")]
    BadSavedReport(String),
    /// The text names no view.
    #[error("{0:?} is not a view; choose family, kernel, module or namespace")]
    BadView(String),
}

impl Error {
    /// Adds the file's name, unless the error has one or the bytes came from no file.
    fn in_file(self, path: &std::path::Path) -> Self {
        if matches!(self, Self::InFile { .. } | Self::NothingFound(_)) || path.as_os_str().is_empty() {
            return self;
        }
        Self::InFile { path: path.to_owned(), cause: Box::new(self) }
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn within(count: u64, limit: u64, what: &'static str) -> Result<()> {
    if count > limit {
        return Err(Error::TooLarge { what, limit });
    }
    Ok(())
}

/// Adds without overflow, since sizes come from the file.
fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}
