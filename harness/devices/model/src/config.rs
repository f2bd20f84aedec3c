//! What a job's devices are like.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Large buffers are made of pages of this size, as on the GPUs and NPUs that are modelled.
pub(crate) const LARGE_PAGE: u64 = 2 << 20;

/// Drivers carve small buffers out of shared pages, in steps of this size.
const SMALL_STEP: u64 = 512;

/// The devices of one job. All are alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How many devices there are, from 1 to [`Config::MAX_DEVICES`].
    pub devices: u32,
    /// The memory of each device, in bytes.
    pub capacity: u64,
    /// Whether the address of a freed buffer is reused.
    pub addresses: AddressPolicy,
    /// Peer links (NVLink, XGMI) per device. With none, UCX writes to its peer instead of reading
    /// from it, so the receiver's buffers are the ones that it caches.
    pub links: u32,
    /// Decides the order in which the warps of a kernel take turns.
    #[serde(skip_serializing_if = "is_zero")]
    pub warp_seed: u64,
    /// Whose kernel driver AMD's real runtime runs on.
    #[serde(skip_serializing_if = "KernelDriver::is_default")]
    pub kernel_driver: KernelDriver,
}

/// The two drivers of `/dev/kfd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelDriver {
    /// AMD's `amdgpu-dkms`, which has both modes of IPC.
    #[default]
    Amd,
    /// Linux's own, which refuses the ioctls of legacy IPC.
    Linux,
}

impl KernelDriver {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// Where a new buffer is put. IPC caches notice a free only when its address is reused, so this decides how much they
/// keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressPolicy {
    /// No address is given out twice: the worst case for an IPC cache.
    #[default]
    Fresh,
    /// The lowest free range that fits: the best case for an IPC cache.
    Reuse,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 2,
            capacity: 16 << 30,
            addresses: AddressPolicy::default(),
            links: 12,
            warp_seed: 0,
            kernel_driver: KernelDriver::default(),
        }
    }
}

impl Config {
    /// The most devices that a job can have. Each needs a PCI bus number of its own.
    pub const MAX_DEVICES: u32 = 128;

    pub(crate) fn validate(&self) -> Result<()> {
        if !(1..=Self::MAX_DEVICES).contains(&self.devices) {
            return Err(Error::Config(format!(
                "there must be 1 to {} devices, not {}",
                Self::MAX_DEVICES,
                self.devices
            )));
        }
        if self.capacity == 0 {
            return Err(Error::Config("the capacity must not be 0".into()));
        }
        Ok(())
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// Whether a buffer gets whole large pages to itself.
pub(crate) fn is_large(bytes: u64) -> bool {
    bytes > LARGE_PAGE / 2
}

/// What a buffer of this size takes from its device.
pub fn charge(bytes: u64) -> u64 {
    let step = if is_large(bytes) { LARGE_PAGE } else { SMALL_STEP };
    bytes.checked_next_multiple_of(step).unwrap_or(u64::MAX)
}
