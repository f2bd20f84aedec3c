//! Finds ROCm.

use std::fs;
use std::path::PathBuf;

use super::{Detector, Search};
use crate::Origin;
use crate::stack::{Installed, PackageSpec, VersionSource};

const HOME: &str = "ROCM_PATH";

pub(super) const DETECTOR: Detector = Detector { package: "rocm", detect };

/// Adds `rocm` where AMD's packages are installed, and `hip` where a HIP runtime is, as from a distribution.
fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let toolchain = &*search.toolchain;
    // The machine's own ROCm may serve a site's MPI, but does not make up for one that is missing.
    if toolchain.origin == Origin::Site && toolchain.packages.is_empty() && !toolchain.env.contains_key(HOME)
    {
        return None;
    }
    let home = toolchain.variable(HOME).map_or("/opt/rocm".into(), PathBuf::from);
    // The line goes on with a build number, as in 6.4.3-128.
    let text = fs::read_to_string(home.join(".info/version")).unwrap_or_default();
    if let Some(version) = text.trim().split('-').next().and_then(|version| version.parse().ok()) {
        search.add_version(&package.name, version);
        search.toolchain.add_library_folder(home.join("lib"));
    }
    let library = search.toolchain.find_library("libamdhip64.so")?;
    search.add_version("hip", Installed::at(&library).version(&VersionSource::FileName {})?);
    Some(())
}
