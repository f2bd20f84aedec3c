//! Finds ROCm, and the library through which Cray MPICH reaches it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::toolchain::library_in;
use crate::{Package, Source, Toolchain, Version};

const GTL: &str = "libmpi_gtl_hsa.so";

/// Adds `rocm` where AMD's packages are installed, and `hip` where a HIP runtime is, as from a distribution.
pub(crate) fn rocm(toolchain: &mut Toolchain) {
    let home = toolchain.variable("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    // The line goes on with a build number, as in 6.4.3-128.
    let text = fs::read_to_string(home.join(".info/version")).unwrap_or_default();
    if let Some(version) = text.trim().split('-').next().and_then(|version| version.parse().ok()) {
        toolchain.packages.push(Package::new("rocm", version, Source::Detected));
        toolchain.add_library_folder(home.join("lib"));
    }
    let runtime = toolchain.find_library("libamdhip64.so").and_then(|library| library.canonicalize().ok());
    let version =
        runtime.and_then(|file| file.file_name()?.to_str()?.strip_prefix("libamdhip64.so.")?.parse().ok());
    toolchain.packages.extend(version.map(|version| Package::new("hip", version, Source::Detected)));
}

/// Adds `cray-gtl`, which has the IPC cache and can be of another release than the MPI.
pub(crate) fn cray_gtl(toolchain: &mut Toolchain) -> Option<()> {
    let of_mpi = toolchain.package("cray-mpich")?.version.clone();
    // Without these, a program loads the system's default release, whichever module is loaded.
    for folder in std::env::split_paths(&toolchain.variable("CRAY_LD_LIBRARY_PATH").unwrap_or_default()) {
        toolchain.add_library_folder(folder);
    }
    let own = toolchain.variable("CRAY_MPICH_ROOTDIR").map(|root| Path::new(&root).join("gtl/lib"));
    if let Some(folder) = own.filter(|folder| library_in(folder, GTL).is_some()) {
        toolchain.add_library_folder(folder);
    }
    let library = toolchain.find_library(GTL)?.canonicalize().ok()?;
    // It lies in mpich/VERSION/gtl/lib.
    let in_path =
        library.ancestors().nth(3).and_then(|root| root.file_name()?.to_str()?.parse::<Version>().ok());
    toolchain.packages.push(Package::new("cray-gtl", in_path.unwrap_or(of_mpi), Source::Detected));
    toolchain.add_folder_of(&library);
    Some(())
}
