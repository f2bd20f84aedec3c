//! Estimates the device memory that loading a CUDA or HIP library takes, from the file alone.
//!
//! ```no_run
//! use rankle_formats::libcost::Library;
//!
//! let library = Library::open("libnccl.so.2")?;
//! let cost = library.cost(&"sm_90".parse()?)?;
//! println!("{} kernels, {:?} bytes", cost.kernels, cost.estimated_bytes);
//! # Ok::<(), rankle_formats::libcost::Error>(())
//! ```

mod arch;
mod cuda;
mod family;
mod hip;
mod host;
mod image;
mod input;
mod library;
mod report;

pub use arch::Arch;
pub use library::{Cost, Family, Library};
pub use report::{Options, Report};

/// Why a library could not be read or judged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is of another kind, which is named.
    #[error("this is {0}; expected a 64-bit little-endian ELF file or a fat binary")]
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
    #[error("{0:?} is no architecture; write it like sm_90 or gfx90a")]
    BadArch(String),
    /// Nothing in the library runs on the architecture.
    #[error("no code runs on {arch}; the library has {available}")]
    NoCodeFor {
        /// The architecture asked for.
        arch: Arch,
        /// The architectures that the library has.
        available: String,
    },
    /// A budget was set, but no architecture has an estimate to hold against it.
    #[error("the budget cannot be checked: the driver would compile all of this code at load time")]
    NoEstimate,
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
