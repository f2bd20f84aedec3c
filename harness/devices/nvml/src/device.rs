//! Finding and naming devices.

use std::ffi::c_char;

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, Text, export};

use crate::library::ledger;
use crate::status::{Code, Status};

export! {
    count as nvmlDeviceGetCount nvmlDeviceGetCount_v2,
    by_index as nvmlDeviceGetHandleByIndex nvmlDeviceGetHandleByIndex_v2,
    by_pci_address as nvmlDeviceGetHandleByPciBusId nvmlDeviceGetHandleByPciBusId_v2,
    by_uuid as nvmlDeviceGetHandleByUUID,
    index as nvmlDeviceGetIndex nvmlDeviceGetMinorNumber,
    name as nvmlDeviceGetName,
    uuid as nvmlDeviceGetUUID,
    pci_info as nvmlDeviceGetPciInfo_v3,
    compute_capability as nvmlDeviceGetCudaComputeCapability,
}

/// `nvmlDevice_t`: the device's number plus one, so that it is not null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Device(usize);

impl Device {
    fn of(identity: Identity) -> Self {
        Self(identity.number as usize + 1)
    }

    pub fn identity(self) -> Status<Identity> {
        Ok(ledger()?.device(self.0.wrapping_sub(1).try_into().unwrap_or(u32::MAX))?)
    }
}

/// `nvmlPciInfo_t`.
#[repr(C)]
pub struct PciInfo {
    short_address: [u8; 16],
    domain: u32,
    bus: u32,
    slot: u32,
    product: u32,
    subsystem: u32,
    address: [u8; 32],
}

impl PciInfo {
    pub fn on_bus(bus: u32) -> Self {
        fn padded<const N: usize>(text: String) -> [u8; N] {
            std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
        }
        let domain = Identity::PCI_DOMAIN;
        Self {
            short_address: padded(format!("{domain:04X}:{bus:02X}:00.0")),
            domain,
            bus,
            slot: 0,
            product: 0,
            subsystem: 0,
            address: padded(format!("{domain:08X}:{bus:02X}:00.0")),
        }
    }
}

fn uuid_text(device: &Identity) -> String {
    format!("GPU-{}", device.uuid_text())
}

fn find(device: Out<Device>, wanted: impl FnMut(&Identity) -> bool) -> Status {
    Ok(device.set(Device::of(ledger()?.devices().find(wanted).ok_or(Code::NOT_FOUND)?))?)
}

/// # Safety
/// `capacity` must be the size that the caller gave for the buffer.
unsafe fn whole_text(buffer: Out<c_char>, capacity: u32, text: &str) -> Status {
    if text.len() >= capacity as usize {
        return Err(Code::INSUFFICIENT_SIZE);
    }
    // SAFETY: the caller vouches for `capacity`.
    Ok(unsafe { buffer.set_text(text, capacity as usize) }?)
}

extern "C" fn count(count: Out<u32>) -> Status {
    Ok(count.set(ledger()?.config().devices)?)
}

extern "C" fn by_index(index: u32, device: Out<Device>) -> Status {
    Ok(device.set(Device::of(ledger()?.device(index)?))?)
}

extern "C" fn by_pci_address(address: Text, device: Out<Device>) -> Status {
    let address = address.get()?;
    find(device, |device| device.is_at(&address))
}

extern "C" fn by_uuid(uuid: Text, device: Out<Device>) -> Status {
    let uuid = uuid.get()?;
    find(device, |device| uuid_text(device) == uuid)
}

extern "C" fn index(device: Device, index: Out<u32>) -> Status {
    Ok(index.set(device.identity()?.number)?)
}

extern "C" fn name(device: Device, buffer: Out<c_char>, capacity: u32) -> Status {
    device.identity()?;
    // SAFETY: the capacity is the caller's.
    unsafe { whole_text(buffer, capacity, Identity::NAME) }
}

extern "C" fn uuid(device: Device, buffer: Out<c_char>, capacity: u32) -> Status {
    // SAFETY: the capacity is the caller's.
    unsafe { whole_text(buffer, capacity, &uuid_text(&device.identity()?)) }
}

extern "C" fn pci_info(device: Device, info: Out<PciInfo>) -> Status {
    Ok(info.set(PciInfo::on_bus(device.identity()?.pci_bus))?)
}

extern "C" fn compute_capability(device: Device, major: Out<i32>, minor: Out<i32>) -> Status {
    device.identity()?;
    Ok(major.set(Identity::COMPUTE_CAPABILITY.0).and(minor.set(Identity::COMPUTE_CAPABILITY.1))?)
}
