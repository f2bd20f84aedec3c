//! Whether the ranks ran on the HIP and ROCr that their layer is meant to have.
//!
//! The loader silently takes another copy when a folder is missing, or when a program's run path leads to its own.

use std::path::{Path, PathBuf};

use rankle_device_model::LIBRARIES;
use rankle_toolchain::is_version_of;

use super::Observations;
use crate::{DeviceKind, Layer, Record};

pub fn check(record: &Record, seen: &mut Observations) {
    let Some(layer) = record.layer() else { return };
    let toolchain = &record.toolchain;
    let is_runtime =
        |path: &&PathBuf| DeviceKind::Rocm.runtime_libraries().iter().any(|name| is_version_of(path, name));
    let is_foreign = |path: &&PathBuf| match layer {
        Layer::StandIn => !is_stand_in(path),
        Layer::KernelDriver => !toolchain.roots.iter().any(|root| path.starts_with(root)),
    };
    let Some(path) = record.loaded_libraries().into_iter().filter(is_runtime).find(is_foreign) else {
        return;
    };
    let instead = match layer {
        Layer::StandIn => "the stand-in",
        Layer::KernelDriver => &toolchain.name,
    };
    // It comes first, since whatever else went wrong may have followed from it.
    seen.inconclusive.insert(
        0,
        format!(
            "the program ran on {}, not on {instead}; to test that ROCm, name its folder with --toolchain",
            path.display()
        ),
    );
}

fn is_stand_in(path: &Path) -> bool {
    LIBRARIES.iter().any(|library| path.ends_with(Path::new(library.folder).join(library.installed)))
}
