//! Cray MPICH's support for GPUs.
//!
//! It is switched on by a variable, and `MPI_Init` then aborts unless the GPU Transport Layer (GTL) is loaded. Sites
//! and their guides set that variable for everyone, and rankle's own rank program is linked against no GTL.

use std::path::PathBuf;

use rankle_toolchain::cray;

use crate::DeviceKind;
use crate::launch::Job;
use crate::launch::environment::Variables;

const SWITCH: &str = "MPICH_GPU_SUPPORT_ENABLED";

/// Sets the switch in `env` unless the user has, and gives the libraries to preload for it.
pub fn gpu_support(env: &mut Variables, job: &Job) -> Vec<PathBuf> {
    let Job { case, toolchain, .. } = *job;
    let is_program = case.workload.is_program();
    let uses_mpi = case.workload.needs().mpi_launcher || is_program && !case.without_mpi;
    if !uses_mpi || toolchain.package(cray::MPI).is_none() {
        return Vec::new();
    }
    let is_chosen = job.has_chosen(SWITCH) || is_program && env.contains_key(SWITCH);
    let accelerator = toolchain.variable("CRAY_ACCEL_TARGET").unwrap_or_default();
    let name = match case.device.as_ref().map(|device| device.kind) {
        Some(DeviceKind::Rocm) => cray::ROCM_GTL,
        Some(DeviceKind::Cuda) => cray::CUDA_GTL,
        _ if is_program => return Vec::new(),
        _ if !is_chosen => {
            env.insert(SWITCH.into(), "0".into());
            return Vec::new();
        }
        _ if accelerator.starts_with("amd") => cray::ROCM_GTL,
        _ if accelerator.starts_with("nvidia") => cray::CUDA_GTL,
        _ => return Vec::new(),
    };
    let Some(gtl) = toolchain.find_library(name) else { return Vec::new() };
    if !is_chosen {
        env.insert(SWITCH.into(), "1".into());
    }
    match env.get(SWITCH).map(String::as_str) {
        None | Some("0") => Vec::new(),
        // Some releases of this one use the C++ runtime, and are not linked against it.
        _ if name == cray::CUDA_GTL => vec![gtl, "libstdc++.so.6".into()],
        _ => vec![gtl],
    }
}
