//! Libraries that have NVIDIA's runtime linked in. That runtime starts only on NVIDIA's driver, and unlike a shared
//! one it cannot be replaced by the virtual one.

use std::path::{Path, PathBuf};

use rankle_toolchain::is_version_of;
use rankle_toolchain::packaged::VirtualBuild;
use rankle_toolchain::stack::PackageSpec;

use super::Job;
use crate::{Evidence, Toolchain, soname};

const RUNTIME: &str = "libcudart.so";

/// Whether `library` has kernels, and takes the runtime that registers them from no other library.
pub fn is_in(library: &Path) -> bool {
    soname::has_section(library, ".nv_fatbin") && shared_runtime(library).is_none()
}

/// The shared runtime that the toolchain's `library` needs, if the toolchain does not have it.
pub fn lacked_by(library: &str, toolchain: &Toolchain) -> Option<String> {
    shared_runtime(&toolchain.find_library(library)?)
        .filter(|runtime| toolchain.find_library(runtime).is_none())
}

fn shared_runtime(library: &Path) -> Option<String> {
    // A wheel's copy has a hash in its name, as in libcudart-1a2b3c4d.so.12, so the virtual one cannot replace it.
    soname::needed_by(library).into_iter().find(|name| is_version_of(name.as_ref(), RUNTIME))
}

/// Says that `subject`, a build of `package`, cannot run on the virtual device, and which builds can.
pub fn complaint(subject: &str, package: &PackageSpec) -> String {
    let releases =
        VirtualBuild::releases(package).into_iter().map(|release| format!("{}-{release}", package.name));
    let others = format!("a build of your own that links the shared {RUNTIME}");
    let releases = Vec::from_iter(releases).join(", ");
    let choices = if releases.is_empty() { others } else { format!("{releases}, or {others}") };
    format!("{subject} is a stock build, whose CUDA runtime needs a real GPU; on a virtual one use {choices}")
}

/// Warns of such libraries among those that `job` has `loaded`, which a script may find in places of its own.
pub fn warnings(job: &Job, loaded: &[PathBuf]) -> Vec<String> {
    let is_virtual = job.evidence == Evidence::Virtual && job.toolchain.container.is_none();
    let device = job.case.device.as_ref().filter(|_| is_virtual).map(|device| device.kind);
    let warning = |package: &PackageSpec| {
        let name =
            package.library.as_deref().filter(|_| device.is_some() && package.virtual_builds == device)?;
        let library = loaded.iter().find(|file| is_version_of(file, name) && is_in(file))?;
        Some(complaint(&format!("{library:?}"), package))
    };
    PackageSpec::built_in().filter_map(warning).collect()
}
