//! The gfx90a code of a HIP program, from its fat binary to memory that a kernel can run from.
//!
//! A *code object* is an ELF file with the kernels and variables for one GPU. A program carries one for each of its
//! targets in a *bundle*, which may be compressed. An [`Image`] is either of them. [`Image::for_gfx90a`] picks the
//! code object, and [`Loaded`] puts it in memory.

#![warn(missing_docs)]

mod bundle;
mod cache;
mod elf;
mod image;
mod loaded;
mod message_pack;
mod metadata;

pub use image::Image;
pub use loaded::Loaded;
pub use metadata::{Argument, Kernel};
use rankle_fatbin::offload;

/// The result of reading code.
pub type Result<T> = std::result::Result<T, Error>;

/// Why code cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is only for the targets that are named.
    #[error("its code is for {0}, and the virtual GPU needs code for gfx90a without XNACK")]
    OtherTarget(String),
    /// It is not what it should be, or contradicts itself.
    #[error("{0}")]
    Damaged(String),
    /// It may be right, but uses a feature that this loader lacks.
    #[error("the loader of code objects does not support {0}")]
    Unsupported(String),
    /// A file could not be read or written.
    #[error("its code cannot be read or unpacked: {0}")]
    Io(std::io::Error),
    /// The host has refused memory.
    #[error(transparent)]
    Memory(#[from] rankle_device_model::Error),
}

impl Error {
    fn damaged(reason: &str) -> Self {
        Self::Damaged(format!("a code object {reason}"))
    }
}

/// Only the system's errors have a code. The others are about bytes that end early or cannot be unpacked.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.raw_os_error() {
            Some(_) => Self::Io(error),
            None => Self::Damaged(format!("its code is truncated or damaged: {error}")),
        }
    }
}

impl From<offload::Error> for Error {
    fn from(error: offload::Error) -> Self {
        match error {
            offload::Error::Read(error) => error.into(),
            offload::Error::Unsupported(feature) => Self::Unsupported(feature),
            other => Self::Damaged(other.to_string()),
        }
    }
}
