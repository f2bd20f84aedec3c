//! Finds ROCm.

use std::fs;
use std::path::PathBuf;

use crate::detect::version_in_name;
use crate::{Package, Source, Toolchain};

/// Adds `rocm` where AMD's packages are installed, and `hip` where a HIP runtime is, as from a distribution.
pub(crate) fn rocm(toolchain: &mut Toolchain) {
    let home = toolchain.variable("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    // The line goes on with a build number, as in 6.4.3-128.
    let text = fs::read_to_string(home.join(".info/version")).unwrap_or_default();
    if let Some(version) = text.trim().split('-').next().and_then(|version| version.parse().ok()) {
        toolchain.packages.push(Package::new("rocm", version, Source::Detected));
        toolchain.add_library_folder(home.join("lib"));
    }
    let version = toolchain.find_library("libamdhip64.so").and_then(|library| version_in_name(&library));
    toolchain.packages.extend(version.map(|version| Package::new("hip", version, Source::Detected)));
}
