//! Whether a toolchain's UCX has the module for a GPU that a job goes through.

use std::fs;
use std::path::PathBuf;

use rankle_toolchain::MpiAbi;

use crate::launch::environment::{Variables, selects};
use crate::{DeviceKind, Toolchain};

/// What `toolchain` certainly lacks for the path that `env` chooses, and where to get it.
pub fn lack(kind: DeviceKind, toolchain: &Toolchain, env: &Variables) -> Option<String> {
    let is_through_ucx = match toolchain.mpi.as_ref().map(|mpi| mpi.abi) {
        Some(MpiAbi::OpenMpi) => !selects(env, "OMPI_MCA_btl", "smcuda"),
        // A site's MPICH may reach the GPU by itself. Of the packaged ones, only MVAPICH does.
        Some(MpiAbi::Mpich) => toolchain.origin.is_packaged() && toolchain.package("mvapich").is_none(),
        _ => true,
    };
    let module = format!("libuct_{kind}.so");
    let is_module =
        |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&module));
    let is_needed = is_through_ucx && selects(env, "UCX_TLS", kind.name());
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
