//! What the kernel's driver for AMD GPUs allows.
//!
//! ROCm shares buffers either through ioctls that only AMD's own build of the driver has (the legacy mode), or through
//! dma-buf. Its default has changed several times, and it never asks which driver there is.

use std::fs;
use std::path::Path;

use super::Job;
use super::environment::{self, Variables};
use crate::{Case, Device, DeviceKind, Evidence, Layer, Toolchain};

/// The variable that chooses the mode.
pub const LEGACY: &str = "HSA_ENABLE_IPC_MODE_LEGACY";

/// Whether this machine has the in-tree driver, which lacks the legacy mode. AMD's own is out of tree, and states its
/// version.
fn lacks_legacy_ipc() -> bool {
    let module = Path::new("/sys/module/amdgpu");
    let is_out_of_tree = fs::read_to_string(module.join("taint")).is_ok_and(|flags| flags.contains('O'));
    module.is_dir() && !module.join("version").exists() && !is_out_of_tree
}

impl Device {
    /// The variable and value with which this machine's real devices of its kind share memory between processes, if
    /// there is a choice. It is the mode that the virtual device models, unless their driver lacks that.
    pub fn ipc_mode(&self) -> Option<(&'static str, &'static str)> {
        (self.kind == DeviceKind::Rocm).then(|| (LEGACY, if lacks_legacy_ipc() { "0" } else { "1" }))
    }
}

/// Sets a mode that works in `env`, for one of rankle's own workloads, unless the case or `--env` has chosen one.
/// The virtual kernel driver has both modes, so there the release's own default is what gets tested.
pub fn choose_ipc_mode(env: &mut Variables, job: &Job, is_remote: bool) {
    let Some(device) = job.case.device.as_ref().filter(|device| device.kind == DeviceKind::Rocm) else {
        return;
    };
    if job.has_chosen(LEGACY) || job.case.workload.is_program() || job.layer() == Some(Layer::KernelDriver) {
        return;
    }
    if job.evidence == Evidence::Hardware && !is_remote && lacks_legacy_ipc() {
        env.insert(LEGACY.into(), "0".into());
    } else if device.through_ipc {
        // In the other mode, exporting a buffer can be enough to leak it, whatever the MPI does.
        env.insert(LEGACY.into(), "1".into());
    }
}

/// Spares a job on the virtual kernel driver some of the cost of loading large code objects. The user's settings win.
pub fn load_code_cheaply(env: &mut Variables, toolchain: &Toolchain, is_sampled: bool) {
    // Up to this size ROCr writes an object to VRAM with the CPU, and not with a kernel that would be interpreted.
    const MOST_COPIED_BY_CPU: &str = "HSA_CO_DMACOPY_SIZE";
    if toolchain.variable(MOST_COPIED_BY_CPU).is_none() {
        env.entry(MOST_COPIED_BY_CPU.into()).or_insert_with(|| "2000000000".into());
    }
    // HIP copies each object several times into fresh memory. Huge pages would make the resident size grow in jumps.
    if !is_sampled {
        environment::add_tunable(env, toolchain, "glibc.malloc.hugetlb=1");
    }
}

/// Why `case` cannot run on this machine's AMD GPUs, if it is about a mode that their driver lacks.
pub fn why_unusable(case: &Case, overrides: &Variables) -> Option<String> {
    let needs_legacy =
        case.env.get(LEGACY).is_some_and(|value| value == "1") && !overrides.contains_key(LEGACY);
    (needs_legacy && lacks_legacy_ipc()).then(|| {
        format!("it sets {LEGACY}=1, which the kernel's own amdgpu driver lacks: install AMD's amdgpu-dkms")
    })
}
