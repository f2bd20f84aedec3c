//! How a device is told from the others, which all libraries of a job must agree on.

/// The first bus that holds a device. Lower ones are free for bridges and switches.
const FIRST_BUS: u32 = 0x10;

/// The names of one device, from [`Ledger::device`](crate::Ledger::device).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The device's number in the ledger.
    pub number: u32,
    /// A UUID that differs between devices and between jobs.
    pub uuid: [u8; 16],
    /// Its PCI bus. The slot and the function are 0.
    pub pci_bus: u32,
}

impl Identity {
    /// The name of every virtual device, so that no log can be mistaken for one from hardware.
    pub const NAME: &str = "rankle virtual device";

    /// The PCI domain of the virtual GPUs and their switch. NCCL and RCCL look their addresses up under `/sys`, and
    /// in domain 0 they could find one of the host's own devices there.
    pub const PCI_DOMAIN: u32 = 0x777;

    /// The major and minor compute capability of the virtual NVIDIA GPUs. Code for an older one runs on it too.
    pub const COMPUTE_CAPABILITY: (i32, i32) = (9, 0);

    pub(crate) fn new(ledger: u64, number: u32) -> Self {
        // The number goes first, because people abbreviate a UUID to its beginning.
        let uuid = (u128::from(number) << 96 | u128::from(ledger)).to_be_bytes();
        Self { number, uuid, pci_bus: FIRST_BUS + number }
    }

    /// The UUID in its usual five groups.
    pub fn uuid_text(&self) -> String {
        let hex = format!("{:032x}", u128::from_be_bytes(self.uuid));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// Whether the `address` that any vendor's driver has given is this device's. Their domains differ.
    pub fn is_on_bus_of(&self, address: &str) -> bool {
        address.rsplit(':').nth(1).is_some_and(|bus| u32::from_str_radix(bus, 16) == Ok(self.pci_bus))
    }

    /// Whether `address`, written `[domain:]bus:slot[.function]`, is this GPU's.
    pub fn is_at(&self, address: &str) -> bool {
        let (address, function) = address.split_once('.').unwrap_or((address, "0"));
        let fields = address.split(':').chain([function]).map(|field| u32::from_str_radix(field, 16).ok());
        let fields: Option<Vec<u32>> = fields.collect();
        matches!(fields.as_deref(), Some([Self::PCI_DOMAIN, bus, 0, 0] | [bus, 0, 0]) if *bus == self.pci_bus)
    }
}
