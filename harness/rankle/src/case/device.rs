//! What a case asks of a GPU or an NPU.

use std::time::Duration;

use rankle_device_model as model;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{AddressPolicy, Bytes, Case, DeviceKind, Evidence, Layer, When};

/// The devices of a case: real ones where there are some, and virtual ones otherwise.
///
/// ```
/// use rankle::prelude::*;
/// use rankle::{Config, Evidence};
///
/// let device = Device::cuda().virtual_only().capacity(64.mib()).addresses(AddressPolicy::Reuse);
/// let case = Case::new("mine::small_gpu", workload::DeviceMessages::default()).device(device);
/// assert_eq!(Runner::new(Config::default())?.evidence_for(&case), Evidence::Virtual);
/// # Ok::<(), rankle::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Device {
    /// The kind of device.
    pub kind: DeviceKind,
    /// The only evidence that the case can give, if it cannot give both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Evidence>,
    /// Whether a run in which no rank attached a peer's buffer is `inconclusive`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub through_ipc: bool,
    /// The settings that switch IPC off on purpose, under which no attach is required.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ipc_off: Vec<When>,
    /// The minimum number of real devices, if one is not enough.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least: u32,
    /// The least patience on real devices, for a stack that is much slower to start on those.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "humantime_serde")]
    pub hardware_patience: Option<Duration>,
    /// The layer of ROCm at which virtual AMD GPUs take over, if the toolchain is not to decide that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// What virtual devices are like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: model::Config,
}

impl Device {
    /// Devices of this kind.
    pub fn new(kind: DeviceKind) -> Self {
        Self {
            kind,
            only: None,
            through_ipc: false,
            ipc_off: Vec::new(),
            at_least: 0,
            hardware_patience: None,
            layer: None,
            model: model::Config::default(),
        }
    }

    /// NVIDIA GPUs.
    pub fn cuda() -> Self {
        Self::new(DeviceKind::Cuda)
    }

    /// AMD GPUs.
    pub fn rocm() -> Self {
        Self::new(DeviceKind::Rocm)
    }

    /// Huawei NPUs.
    pub fn ascend() -> Self {
        Self::new(DeviceKind::Ascend)
    }

    /// Requires real devices.
    pub fn hardware_only(self) -> Self {
        Self { only: Some(Evidence::Hardware), ..self }
    }

    /// The case needs something that only a virtual device can be made to do.
    pub fn virtual_only(self) -> Self {
        Self { only: Some(Evidence::Virtual), ..self }
    }

    /// Runs virtual AMD GPUs on this layer. The case is skipped on a toolchain that cannot have it.
    pub fn layer(self, layer: Layer) -> Self {
        Self { layer: Some(layer), ..self }
    }

    /// The case is about the IPC path, so a run that never takes it is `inconclusive`.
    pub fn through_ipc(self) -> Self {
        Self { through_ipc: true, ..self }
    }

    /// Like [`Device::through_ipc`], except in runs that switch IPC `off` as a workaround.
    pub fn through_ipc_unless(mut self, off: When) -> Self {
        self.ipc_off.push(off);
        self.through_ipc()
    }

    /// Sets how many virtual devices there are.
    pub fn count(mut self, devices: u32) -> Self {
        self.model.devices = devices;
        self
    }

    /// Skips the case on a machine with fewer real devices.
    pub fn at_least(self, at_least: u32) -> Self {
        Self { at_least, ..self }
    }

    /// Raises the case's patience to this on real devices.
    pub fn hardware_patience(self, patience: Duration) -> Self {
        Self { hardware_patience: Some(patience), ..self }
    }

    /// Sets the memory of each virtual device.
    pub fn capacity(mut self, capacity: Bytes) -> Self {
        self.model.capacity = capacity.0;
        self
    }

    /// Sets whether a virtual device reuses freed addresses.
    pub fn addresses(mut self, policy: AddressPolicy) -> Self {
        self.model.addresses = policy;
        self
    }

    /// Sets the seed of the order in which the warps of an interpreted kernel take turns.
    pub fn warp_seed(mut self, seed: u64) -> Self {
        self.model.warp_seed = seed;
        self
    }
}

impl Case {
    /// The same case under a later order of warps, whose seed is higher by `steps`.
    pub(crate) fn with_later_order(&self, steps: u64) -> Self {
        let later = |device: Device| {
            let seed = device.model.warp_seed.wrapping_add(steps);
            device.warp_seed(seed)
        };
        Self { device: self.device.clone().map(later), ..self.clone() }
    }
}
