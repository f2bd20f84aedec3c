//! HPE's Cray Programming Environment: its compiler driver, Cray MPICH, and that MPI's GPU Transport Layer (GTL).

use std::env;
use std::path::{Path, PathBuf};

use crate::process::{output, which};
use crate::toolchain::library_in;
use crate::{Package, Source, Toolchain, Version};

/// The name of Cray MPICH among a toolchain's packages.
pub const MPI: &str = "cray-mpich";
/// The name of its GTL among them.
pub(super) const GTL: &str = "cray-gtl";
/// The GTL for AMD's GPUs.
pub const ROCM_GTL: &str = "libmpi_gtl_hsa.so";
/// The GTL for NVIDIA's GPUs.
pub const CUDA_GTL: &str = "libmpi_gtl_cuda.so";

/// What Cray's driver takes in place of `-show`.
pub(crate) const PRINT_OPTIONS: &str = "--cray-print-opts=all";
/// The folder that the module of Cray MPICH names. It holds `include` and `lib`.
const HOME: &str = "CRAY_MPICH_DIR";

/// Whether `folder` holds programs of Cray's environment. Its `cc` links the libraries of every loaded module, Cray
/// MPICH among them, so nothing that is meant for another MPI or another machine may be built with it.
pub fn has_compilers(folder: &Path) -> bool {
    folder.starts_with("/opt/cray") || folder.iter().any(|name| name == "craype")
}

/// The C compiler of the Cray MPICH whose module is loaded, unless the toolchain brings an MPI of its own.
pub(crate) fn compiler(toolchain: &Toolchain, programs: &[PathBuf]) -> Option<PathBuf> {
    let home = PathBuf::from(toolchain.variable(HOME)?);
    let own = which("mpicc", &toolchain.bin_path).filter(|mpicc| !mpicc.starts_with(&home));
    if own.is_some() && !toolchain.env.contains_key(HOME) {
        return None;
    }
    // The driver is a module of its own, and a conda environment may put another `cc` in front of it.
    let mut all = programs.iter().filter_map(|folder| which("cc", std::slice::from_ref(folder)));
    let driver = all.clone().find(|cc| output(toolchain.command(cc).arg(PRINT_OPTIONS)).is_ok());
    // The error of a driver that fails is more useful than "no MPI found".
    driver.or_else(|| which("mpicc", programs)).or_else(|| all.find(|cc| has_compilers(cc)))
}

/// The version that the module gives, if `headers` is the folder of that module's `mpi.h`.
pub(crate) fn version_of_module(toolchain: &Toolchain, headers: &Path) -> Option<Version> {
    let of_module = Path::new(&toolchain.variable(HOME)?).join("include").canonicalize().ok()?;
    toolchain
        .variable("CRAY_MPICH_VERSION")
        .filter(|_| headers.canonicalize().ok() == Some(of_module))?
        .parse()
        .ok()
}

/// Makes ranks load the release that was found, and adds `cray-gtl`, which has the IPC cache.
pub(crate) fn finish(toolchain: &mut Toolchain) -> Option<()> {
    let of_mpi = toolchain.package(MPI)?.version.clone();
    order_libraries(toolchain);
    let gtl = toolchain.find_library(ROCM_GTL).or_else(|| toolchain.find_library(CUDA_GTL))?;
    let gtl = gtl.canonicalize().ok()?;
    // It lies in mpich/VERSION/gtl/lib, and the user may have chosen that of another release than the MPI's.
    let root = gtl.parent().filter(|folder| folder.ends_with("gtl/lib")).and_then(|it| it.ancestors().nth(2));
    let in_path = root.and_then(|root| root.file_name()?.to_str()?.parse().ok());
    toolchain.packages.push(Package::new(GTL, in_path.unwrap_or(of_mpi), Source::Detected));
    toolchain.add_folder_of(&gtl);
    Some(())
}

/// Cray's modules leave `LD_LIBRARY_PATH` alone, so a program loads the system's default release, whichever is loaded.
fn order_libraries(toolchain: &mut Toolchain) {
    let library = toolchain.mpi.as_ref().and_then(|mpi| mpi.library.canonicalize().ok());
    // The library lies in mpich/VERSION/ofi/COMPILER/VERSION/lib.
    let around = library.iter().flat_map(|library| library.ancestors().skip(1).take(5)).map(PathBuf::from);
    let has_gtl = |root: &PathBuf| {
        [ROCM_GTL, CUDA_GTL].iter().any(|name| library_in(&root.join("gtl/lib"), name).is_some())
    };
    if let Some(root) =
        around.chain(toolchain.variable("CRAY_MPICH_ROOTDIR").map(PathBuf::from)).find(has_gtl)
    {
        // The same release is there for each compiler, and a program may be built with any of them.
        toolchain.add_root(&root);
        toolchain.add_library_folder(root.join("gtl/lib"));
    }
    for folder in env::split_paths(&toolchain.variable("CRAY_LD_LIBRARY_PATH").unwrap_or_default()) {
        toolchain.add_library_folder(folder);
    }
    let own = toolchain.mpi.as_ref().and_then(|mpi| mpi.library.parent()).map(PathBuf::from);
    own.iter().for_each(|folder| toolchain.add_library_folder(folder.clone()));
    // pe/lib64 holds links to the default release, and some sites have it in everyone's LD_LIBRARY_PATH.
    toolchain.library_path.sort_by_key(|folder| (Some(folder) != own.as_ref(), folder.ends_with("pe/lib64")));
}
