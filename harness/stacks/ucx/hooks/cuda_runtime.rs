//! The CUDA runtime that a packaged UCX links and does not bring.
//!
//! UCX loads its hooks on the driver's allocator only if `libcudart.so.12` can be found, and without them takes
//! device memory for the host's. A machine with a GPU may have the driver alone, or another release of CUDA.

use std::path::{Path, PathBuf};

use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::workload::Workload;
use crate::{DeviceKind, Evidence, Result};

const SONAME: &str = "libcudart.so.12";

pub const WARNING: &str = "this machine has no libcudart.so.12, which UCX links, so the job had rankle's own on top of the machine's driver";

/// The folder of our own runtime, which only forwards to the driver, if `job` needs it. `env` is what it sets.
pub fn substitute(job: &Job, env: &Variables) -> Result<Option<PathBuf>> {
    let toolchain = job.toolchain;
    let is_needed = job.evidence == Evidence::Hardware
        && job.case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Cuda)
        // These call only the driver. Another program may want more of a runtime than ours has.
        && matches!(job.case.workload, Workload::DeviceMessages(_) | Workload::UcpLoopback(_))
        && toolchain.origin.is_packaged()
        && toolchain.package("ucx").is_some()
        && toolchain.find_library(SONAME).is_none()
        && !is_installed(env.get("LD_LIBRARY_PATH").cloned().or_else(|| toolchain.variable("LD_LIBRARY_PATH")));
    let runtime = if is_needed { job.payload.drivers("cuda-runtime")? } else { Vec::new() };
    Ok(runtime.first().and_then(|library| library.parent()).map(Path::to_owned))
}

fn is_installed(search_path: Option<String>) -> bool {
    // The loader's cache has each library's path as plain text.
    let (cache, listed) = (std::fs::read("/etc/ld.so.cache").unwrap_or_default(), format!("/{SONAME}"));
    std::env::split_paths(&search_path.unwrap_or_default()).any(|folder| folder.join(SONAME).is_file())
        || cache.split(|byte| *byte == 0).any(|text| text.ends_with(listed.as_bytes()))
}
