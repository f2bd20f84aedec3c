//! What one line of the driver's memory statistics says.

use serde::Serialize;

/// One line of memory statistics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct MemoryRecord<'a> {
    /// `None` for a message that was pasted with nothing to name its process.
    pub pid: Option<u32>,
    /// The driver's name for the kind of memory, such as `MEM_DEV_HUGE_HBM`.
    pub attr: &'a str,
    /// `None` for host memory.
    pub dev: Option<u32>,
    /// The name of the [`Amount`]'s module; `None` for the driver's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<&'a str>,
    /// The figures.
    #[serde(flatten)]
    pub amount: Amount,
}

/// The figures of a record, in bytes and calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Amount {
    /// What a module holds and held at most. Drivers of 2023 print no counts.
    Allocated { module_id: u32, current: u64, peak: u64, alloc_cnt: Option<u64>, free_cnt: Option<u64> },
    /// The resident memory of a service process on the device.
    Resident { module_id: u32, total: u64 },
    /// Memory that the driver has mapped but not handed out, which is not a leak.
    Cached { cached: u64 },
}

impl Amount {
    /// The module's id, which identifies it. Names are neither unique nor stable.
    pub fn module_id(self) -> Option<u32> {
        match self {
            Self::Allocated { module_id, .. } | Self::Resident { module_id, .. } => Some(module_id),
            Self::Cached { .. } => None,
        }
    }

    /// The allocations and frees, if they differ.
    pub fn unequal_counts(self) -> Option<(u64, u64)> {
        match self {
            Self::Allocated { alloc_cnt, free_cnt, .. } => alloc_cnt.zip(free_cnt).filter(|(a, b)| a != b),
            _ => None,
        }
    }
}

/// The ids of the modules that the vendor's manual discusses.
pub mod module_id {
    /// Collective communication.
    pub const HCCL: u32 = 3;
    /// The runtime.
    pub const RUNTIME: u32 = 7;
    /// The application's own calls of `aclrtMalloc`.
    pub const APP: u32 = 33;
    /// The graph engine.
    pub const GE: u32 = 45;
}

rankle_protocol::named_enum! {
    /// An attribute without its page kind, and so the same for every driver.
    pub enum Pool as "pool" {
        /// `DEV_MEM` and `MEM_DEV_*`.
        Device = "device",
        /// `DVPP_MEM`, the media processor's.
        Dvpp = "dvpp",
        /// `DEV_PROC_MEM`, the device's service processes.
        DeviceProcess = "device_process",
        /// `HOST_MEM` and `MEM_HOST`.
        Host = "host",
        /// `SVM_MEM`, memory that CANN maps on page faults.
        Svm = "svm",
    }
}

impl Pool {
    /// The pool of an attribute. One that is new to us is placed by whether it names a device.
    pub fn of(attribute: &str, device: Option<u32>) -> Self {
        match attribute {
            "DEV_PROC_MEM" => Self::DeviceProcess,
            "DVPP_MEM" => Self::Dvpp,
            "SVM_MEM" => Self::Svm,
            "HOST_MEM" | "MEM_HOST" => Self::Host,
            _ if device.is_some() => Self::Device,
            _ => Self::Host,
        }
    }
}
