//! What a line of the matrix needs of the machine.

use rankle::{Config, Device, DeviceKind};
use rankle_toolchain::container::Engine;

use super::Emulator;

rankle_protocol::named_enum! {
    /// Something that a line needs of the machine. Without it, the line is left out.
    pub enum Need as "need" {
        /// An x86-64 CPU.
        X86 = "x86_64",
        /// A container engine.
        Engine = "engine",
        /// A real NVIDIA GPU.
        Cuda = "cuda",
        /// A real AMD GPU.
        Rocm = "rocm",
        /// A real Ascend NPU.
        Ascend = "ascend",
        /// A toolchain of the line's name in `rankle.toml`.
        Site = "site",
        /// qemu-user, and the package for aarch64.
        Qemu = "qemu",
    }
}

/// Why a line cannot run here.
pub struct UnmetNeed {
    pub reason: String,
    /// Whether the need is required, so that the line counts as broken instead of being left out.
    pub is_required: bool,
}

pub struct Machine<'a> {
    pub config: &'a Config,
    pub emulator: &'a Emulator,
    pub required: &'a [Need],
}

impl Machine<'_> {
    pub fn unmet_need(&self, toolchain: &str, needs: &[Need]) -> Option<UnmetNeed> {
        // The site's own toolchains are optional, whatever else they need.
        if needs.contains(&Need::Site) && !self.config.sites.contains_key(toolchain) {
            let reason = format!("rankle.toml has no [toolchain.{toolchain}]");
            return Some(UnmetNeed { reason, is_required: false });
        }
        let unmet_need = |need: &Need| {
            Some(UnmetNeed {
                reason: self.why_unavailable(*need)?,
                is_required: self.required.contains(need),
            })
        };
        needs.iter().filter_map(unmet_need).min_by_key(|unmet_need| !unmet_need.is_required)
    }

    /// Says why the machine does not meet `need`. A device that is present but unusable is left for the run to
    /// report.
    pub fn why_unavailable(&self, need: Need) -> Option<String> {
        let device = |kind: DeviceKind| {
            matches!(Device::new(kind).hardware(), Ok(0)).then(|| match Device::new(kind).hidden_hardware() {
                Some(hidden) => format!("no {kind} device is visible: {hidden}"),
                None => format!("this machine has no {kind} device"),
            })
        };
        match need {
            Need::X86 => (!cfg!(target_arch = "x86_64")).then(|| "it is only for x86-64".into()),
            Need::Engine => Engine::find(None).err().filter(|_| self.config.containers.engine.is_none()),
            Need::Cuda => device(DeviceKind::Cuda),
            Need::Rocm => device(DeviceKind::Rocm),
            Need::Ascend => device(DeviceKind::Ascend),
            Need::Site => None,
            Need::Qemu => self.emulator.why_unavailable(),
        }
    }
}
