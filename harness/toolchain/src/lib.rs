//! Names, describes and finds the communication stacks that rankle runs on.
//!
//! Nothing here downloads or builds; `rankle-provision` installs.

mod ascend;
mod cache;
mod config;
mod detect;
mod error;
mod locate;
#[doc(hidden)]
pub mod packaged;
mod process;
mod site;
mod toolchain;
mod version;

pub use cache::{Cache, CacheLock};
pub use config::{Config, Mirrors, SiteToolchain};
pub use error::{Error, Result};
pub use locate::{
    BuildTools, Located, SYSTEM, build_tools, known_names, locate, named_packages, pinned_names,
};
pub use toolchain::{Mpi, MpiAbi, Origin, Package, Source, Toolchain};
pub use version::{Version, VersionRange};
