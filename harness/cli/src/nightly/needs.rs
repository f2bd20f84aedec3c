//! What a line of the matrix needs of the machine.

use rankle::{Config, Device, DeviceKind};
use rankle_toolchain::container::Engine;

use super::{Emulator, Line};

rankle_protocol::named_enum! {
    /// Without it, a line is left out.
    pub enum Need as "need" {
        /// The machine is one.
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
pub struct Obstacle {
    pub reason: String,
    /// Whether that breaks the night, since the runner is meant to have what it lacks.
    pub is_required: bool,
}

pub struct Machine<'a> {
    pub config: &'a Config,
    pub emulator: &'a Emulator,
    pub required: &'a [Need],
}

impl Machine<'_> {
    pub fn obstacle(&self, line: &Line) -> Option<Obstacle> {
        // The site's own toolchains are optional, whatever else they need.
        if line.needs.contains(&Need::Site) && !self.config.sites.contains_key(line.toolchain) {
            let reason = format!("rankle.toml has no [toolchain.{}]", line.toolchain);
            return Some(Obstacle { reason, is_required: false });
        }
        let obstacle = |need: &Need| {
            Some(Obstacle { reason: self.lack(*need)?, is_required: self.required.contains(need) })
        };
        line.needs.iter().filter_map(obstacle).min_by_key(|obstacle| !obstacle.is_required)
    }

    /// Why it does not meet `need`. What is there and cannot be used is left for the run to show.
    pub fn lack(&self, need: Need) -> Option<String> {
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
            Need::Qemu => self.emulator.lack(),
        }
    }
}
