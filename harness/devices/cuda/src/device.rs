//! The names and sizes of devices.

use std::ffi::c_char;

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, Text, export};

use crate::driver::Driver;
use crate::objects::{Device, Ordinal};
use crate::status::{Code, Status};

export! {
    count as cuDeviceGetCount,
    get as cuDeviceGet,
    by_pci_address as cuDeviceGetByPCIBusId,
    name as cuDeviceGetName,
    uuid as cuDeviceGetUuid cuDeviceGetUuid_v2,
    pci_address as cuDeviceGetPCIBusId,
    total_memory as cuDeviceTotalMem_v2,
    can_access_peer as cuDeviceCanAccessPeer,
}

impl Driver {
    pub fn device(&mut self, ordinal: Ordinal) -> Status<&mut Device> {
        let index = usize::try_from(ordinal.0).ok();
        index.and_then(|index| self.devices.get_mut(index)).ok_or(Code::INVALID_DEVICE)
    }

    pub fn ordinal_where(&self, wanted: impl Fn(&Identity) -> bool) -> Option<Ordinal> {
        self.devices.iter().position(|device| wanted(&device.identity)).map(|index| Ordinal(index as i32))
    }
}

pub fn identity(device: Ordinal) -> Status<Identity> {
    Ok(Driver::lock()?.device(device)?.identity)
}

extern "C" fn count(count: Out<i32>) -> Status {
    Ok(count.set(Driver::lock()?.devices.len() as i32)?)
}

extern "C" fn get(device: Out<Ordinal>, ordinal: Ordinal) -> Status {
    identity(ordinal)?;
    Ok(device.set(ordinal)?)
}

extern "C" fn by_pci_address(device: Out<Ordinal>, address: Text) -> Status {
    let address = address.get()?;
    let found = Driver::lock()?.ordinal_where(|device| device.is_at(&address));
    Ok(device.set(found.ok_or(Code::INVALID_DEVICE)?)?)
}

extern "C" fn name(text: Out<c_char>, capacity: i32, device: Ordinal) -> Status {
    identity(device)?;
    // SAFETY: the capacity is the caller's.
    Ok(unsafe { text.set_text(Identity::NAME, capacity.max(0) as usize) }?)
}

extern "C" fn uuid(uuid: Out<[u8; 16]>, device: Ordinal) -> Status {
    Ok(uuid.set(identity(device)?.uuid)?)
}

extern "C" fn pci_address(text: Out<c_char>, capacity: i32, device: Ordinal) -> Status {
    let address = format!("{:04X}:{:02X}:00.0", Identity::PCI_DOMAIN, identity(device)?.pci_bus);
    // SAFETY: the capacity is the caller's.
    Ok(unsafe { text.set_text(&address, capacity.max(0) as usize) }?)
}

extern "C" fn total_memory(bytes: Out<u64>, device: Ordinal) -> Status {
    identity(device)?;
    Ok(bytes.set(Driver::lock()?.ledger().config().capacity)?)
}

extern "C" fn can_access_peer(can: Out<i32>, device: Ordinal, peer: Ordinal) -> Status {
    Ok(can.set((identity(device)? != identity(peer)?).into())?)
}
