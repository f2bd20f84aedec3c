//! Toolchains that are container images.

mod engine;
mod host;
mod image;
mod nodes;
mod recipe;
mod run;

use std::path::{Path, PathBuf};

pub use engine::Engine;
pub use host::Host;
pub use image::Image;
pub use nodes::DeviceNodes;
pub use recipe::Recipe;
pub(crate) use recipe::{NAMES, VENDOR_EXAMPLES};
pub use run::Run;
use serde::{Deserialize, Serialize};

/// The image of a toolchain. All the toolchain's paths are inside it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Container {
    /// The engine that runs the image.
    pub engine: Engine,
    /// The name that the engine knows it by, or its file.
    pub image: String,
    /// The digest of its manifest or, where it has none, of its configuration or its file.
    pub digest: String,
    /// What the engine is told to run. Unlike a tag, it cannot come to mean another image.
    pub id: String,
    /// The image's shared libraries and the programs on its `PATH`, so that finding one starts no container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PathBuf>,
}

impl Container {
    /// Whether mounting the host's `folder` under its own path would hide a part of the system.
    pub fn would_hide(&self, folder: &Path) -> bool {
        const SYSTEM: [&str; 9] =
            ["/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"];
        let is_under = |roots: &[&str]| roots.iter().any(|root| folder.starts_with(root));
        is_under(&SYSTEM) && !is_under(&["/usr/src", "/usr/local/src"])
            || ["/opt", "/run", "/var"].iter().any(|system| Path::new(system).starts_with(folder))
            || self.files.iter().any(|file| file.starts_with(folder))
    }
}
