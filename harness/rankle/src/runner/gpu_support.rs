//! Whether a toolchain was built with the GPU support that one of rankle's own workloads goes through.

use std::fs;
use std::path::{Path, PathBuf};

use rankle_toolchain::{MpiAbi, Origin};

use crate::launch::environment::Variables;
use crate::{DeviceKind, Toolchain};

/// What `toolchain` certainly lacks for the path that `env` chooses, and where to get it.
pub fn lack(kind: DeviceKind, toolchain: &Toolchain, env: &Variables) -> Option<String> {
    let names = |variable: &str, word: &str| {
        env.get(variable).is_some_and(|list| !list.starts_with('^') && list.contains(word))
    };
    let is_through_ucx = match toolchain.mpi.as_ref().map(|mpi| mpi.abi) {
        Some(MpiAbi::OpenMpi) if names("OMPI_MCA_btl", "smcuda") => {
            return is_without_cuda(toolchain).then(|| {
                let remedy = "build it with --with-cuda, or use a toolchain named openmpi-VERSION";
                format!("the Open MPI of {} has no CUDA support: {remedy}", toolchain.name)
            });
        }
        // A site's MPICH may reach the GPU by itself. Of the packaged ones, only MVAPICH does.
        Some(MpiAbi::Mpich) => {
            [Origin::Pinned, Origin::Resolved].contains(&toolchain.origin)
                && toolchain.package("mvapich").is_none()
        }
        _ => true,
    };
    let module = format!("libuct_{kind}.so");
    let is_module =
        |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&module));
    let is_needed = is_through_ucx && names("UCX_TLS", kind.name());
    let modules = is_needed.then(|| ucx_modules(toolchain, env)).flatten()?;
    // With no modules at all, they may be linked in.
    (!modules.is_empty() && !modules.iter().any(is_module)).then(|| {
        let remedy = format!("build it with --with-{kind}, or leave out --toolchain");
        format!("the UCX of {} has no {kind} support ({module}): {remedy}", toolchain.name)
    })
}

fn ucx_modules(toolchain: &Toolchain, env: &Variables) -> Option<Vec<PathBuf>> {
    const VARIABLE: &str = "UCX_MODULE_DIR";
    if env.contains_key(VARIABLE) || toolchain.variable(VARIABLE).is_some() {
        return None;
    }
    let library = toolchain.find_library("libuct.so")?;
    Some(match &toolchain.container {
        Some(image) => {
            let folder = library.with_file_name("ucx");
            image.files.iter().filter(|file| file.starts_with(&folder)).cloned().collect()
        }
        None => {
            let folder = library.canonicalize().ok()?.with_file_name("ucx");
            fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect()
        }
    })
}

/// Whether Open MPI's own header says so.
fn is_without_cuda(toolchain: &Toolchain) -> bool {
    let library = toolchain.mpi.as_ref().filter(|_| toolchain.container.is_none()).map(|mpi| &mpi.library);
    let folder = library.and_then(|library| library.parent()).unwrap_or(Path::new(""));
    // Debian keeps the headers beside the libraries.
    let headers =
        ["../include", "openmpi/include"].map(|it| folder.join(it).join("openmpi/mpiext/mpiext_cuda_c.h"));
    library.is_some()
        && headers.iter().flat_map(fs::read_to_string).any(|it| it.contains("MPIX_CUDA_AWARE_SUPPORT 0"))
}
