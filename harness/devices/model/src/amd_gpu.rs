//! What Linux and ROCm call a virtual AMD GPU. The sysfs tree, the kernel driver and the stand-in libraries agree on it.

use crate::Identity;

/// One device as an AMD GPU: a `gfx90a`, like an MI210.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmdGpu(pub Identity);

impl AmdGpu {
    /// AMD's PCI vendor id.
    pub const VENDOR_ID: u32 = 0x1002;
    /// The PCI device id of an MI210.
    pub const DEVICE_ID: u32 = 0x740f;
    /// The PCI revision.
    pub const REVISION: u32 = 2;
    /// The major number of the device files in `/dev/dri`.
    pub const DRM_MAJOR: u32 = 226;
    /// The minor number of the first render node.
    pub const FIRST_RENDER_MINOR: u32 = 128;
    /// How many shader engines there are, each with one array of compute units.
    pub const SHADER_ENGINES: u32 = 8;
    /// How many compute units there are.
    pub const COMPUTE_UNITS: u32 = 104;
    /// The lanes of a wave.
    pub const WAVE_SIZE: u32 = 64;
    /// The local data share of a workgroup, in bytes.
    pub const LDS_BYTES: u32 = 64 << 10;
    /// The highest clock rate of the compute units.
    pub const CLOCK_MHZ: u32 = 1700;
    /// The highest clock rate of the memory.
    pub const MEMORY_CLOCK_MHZ: u32 = 1600;
    /// The width of the memory bus, in bits.
    pub const MEMORY_BUS_BITS: u32 = 4096;
    /// The version of the compute firmware.
    pub const FIRMWARE_VERSION: u32 = 200;
    /// The distance that the kernel driver gives for one XGMI link.
    pub const XGMI_WEIGHT: u32 = 15;
    /// The distance that it gives between a GPU and the CPU. Between GPUs without XGMI it is twice that.
    pub const PCIE_WEIGHT: u32 = 20;
    /// The bandwidth of a link, in MB/s.
    pub const LINK_BANDWIDTH: u32 = 50_000;

    /// Its node in the topology. Node 0 is the CPU.
    pub fn node(&self) -> u32 {
        self.0.number + 1
    }

    /// Its `gpu_id`, by which ioctls name it. It is never 0, which means the CPU.
    pub fn gpu_id(&self) -> u32 {
        1000 + self.node()
    }

    /// The N of its `/dev/dri/renderDN`.
    pub fn render_minor(&self) -> u32 {
        Self::FIRST_RENDER_MINOR + self.0.number
    }

    /// Its bus, slot and function in one number, which HSA calls the BDFID.
    pub fn location_id(&self) -> u32 {
        self.0.pci_bus << 8
    }

    /// Its PCI address, as in `0777:10:00.0`.
    pub fn pci_address(&self) -> String {
        format!("{:04x}:{:02x}:00.0", Identity::PCI_DOMAIN, self.0.pci_bus)
    }

    /// The serial number from which ROCr makes its UUID. It is never 0, which means that there is none.
    pub fn unique_id(&self) -> u64 {
        u64::from(self.node()) << 56 | u128::from_be_bytes(self.0.uuid) as u64 >> 8
    }
}
