//! How much of ROCm is real on a virtual AMD GPU.

use rankle_toolchain::Origin;

use crate::{AddressPolicy, Device, DeviceKind, Toolchain};

/// The names of rankle's own images that have Debian's HIP for its headers, and run on the stand-in.
const STAND_IN_IMAGES: &str = "trixie-";

rankle_protocol::named_enum! {
    /// The layer of ROCm at which a virtual AMD GPU takes over. All above it is real.
    #[non_exhaustive]
    pub enum Layer as "layer" {
        /// rankle's own HIP, HSA and SMI libraries, which start fast.
        StandIn = "stand_in",
        /// A virtual `/dev/kfd`, under the toolchain's real HIP and ROCr.
        KernelDriver = "kernel_driver",
    }
}

impl Layer {
    /// What reports call it.
    pub const fn description(self) -> &'static str {
        match self {
            Self::StandIn => "stand-in HIP",
            Self::KernelDriver => "kernel driver",
        }
    }

    /// Whether a job on `toolchain` can have it.
    pub fn is_possible_on(self, toolchain: &Toolchain) -> bool {
        let mut runtimes = DeviceKind::Rocm.runtime_libraries().iter();
        self == Self::StandIn || runtimes.any(|library| toolchain.find_library(library).is_some())
    }
}

impl Device {
    /// The layer that a job on `toolchain` gets if this device is virtual. Only AMD's GPUs have layers.
    pub fn layer_on(&self, toolchain: &Toolchain) -> Option<Layer> {
        let by_default = || {
            // The real ROCr chooses addresses by itself.
            let needs_stand_in = self.model.addresses == AddressPolicy::Reuse
                || toolchain.origin == Origin::Image && toolchain.name.starts_with(STAND_IN_IMAGES);
            match !needs_stand_in && Layer::KernelDriver.is_possible_on(toolchain) {
                true => Layer::KernelDriver,
                false => Layer::StandIn,
            }
        };
        (self.kind == DeviceKind::Rocm).then(|| self.layer.unwrap_or_else(by_default))
    }
}
