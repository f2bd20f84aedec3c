//! GPUs and NPUs, as a rank sees them.

use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use crate::units::Rank;

crate::named_enum! {
    /// A vendor's kind of device.
    #[non_exhaustive]
    pub enum DeviceKind as "device" {
        /// An NVIDIA GPU.
        Cuda = "cuda",
        /// An AMD GPU.
        Rocm = "rocm",
        /// A Huawei NPU.
        Ascend = "ascend",
    }
}

impl DeviceKind {
    /// The vendor's libraries that can run on a virtual kernel driver, without the numbers of their releases.
    pub const fn runtime_libraries(self) -> &'static [&'static str] {
        match self {
            Self::Rocm => &["libamdhip64.so", "libhsa-runtime64.so"],
            Self::Cuda | Self::Ascend => &[],
        }
    }
}

/// The details behind a sample's figure for device memory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceSample {
    /// The device's number, as the rank sees it.
    pub number: u32,
    /// An identifier that is unique on the machine, such as the PCI address.
    pub id: String,
    /// The driver's name for it.
    pub name: String,
    /// The bytes in use on it, less those of processes that are known to be outside the job.
    pub used: u64,
    /// The bytes that the driver attributes to this process.
    pub own: Option<u64>,
    /// The bytes of processes outside the job, where the driver can tell them from the job's.
    pub foreign: Option<u64>,
    /// The bytes that this rank's faults occupy, which are no leak.
    #[serde(rename = "ballast")]
    pub bytes_held_by_faults: u64,
    /// How many processes use it.
    pub processes: Option<u32>,
    /// Whether the driver leaves out the processes that are outside the rank's PID namespace.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_neighbours: bool,
    /// How many IPC handles this rank has opened.
    pub ipc_attaches: u64,
    /// On a virtual device, the freed buffers that live on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Holding>,
    /// Their size, with each counted once however many ranks hold it.
    pub held_bytes: u64,
}

/// Whether this process is in another PID namespace than the machine's own, as in a container.
pub fn is_in_pid_namespace() -> bool {
    /// The kernel's `PROC_PID_INIT_INO`, which is the same on every machine.
    const OF_MACHINE: u64 = 0xEFFF_FFFC;
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() != OF_MACHINE)
}

/// The freed buffers of one rank that another keeps alive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// The rank that has them attached.
    pub holder: Rank,
    /// The rank that allocated and freed them.
    pub owner: Option<Rank>,
    /// The device that they are on.
    pub device: u32,
    /// How many there are.
    pub buffers: u64,
    /// What they take from the device.
    pub bytes: u64,
}

impl std::fmt::Display for Holding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { holder, owner, device, buffers, bytes } = self;
        let owner = owner.map_or("another process".to_owned(), |rank| format!("rank {rank}"));
        let (plural, size) = (if *buffers == 1 { "" } else { "s" }, crate::units::Bytes(*bytes).rounded());
        write!(f, "rank {holder} holds {buffers} freed buffer{plural} of {owner} ({size} on device {device})")
    }
}
