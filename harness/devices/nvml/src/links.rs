//! How the devices are connected: every link leads to one switch, and no fabric leaves the host.

use rankle_device_model::ffi::{Out, export};

use crate::device::{Device, PciInfo};
use crate::library::ledger;
use crate::status::{Code, Status, check_version, refuse};

export! {
    field_values as nvmlDeviceGetFieldValues,
    state as nvmlDeviceGetNvLinkState,
    capability as nvmlDeviceGetNvLinkCapability,
    remote_end as nvmlDeviceGetNvLinkRemotePciInfo nvmlDeviceGetNvLinkRemotePciInfo_v2,
    peer_status as nvmlDeviceGetP2PStatus,
    fabric as nvmlDeviceGetGpuFabricInfo,
    versioned_fabric as nvmlDeviceGetGpuFabricInfoV,
}

const SWITCH_BUS: u32 = 1;

/// `nvmlFieldValue_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Field {
    id: u32,
    scope: u32,
    times: [i64; 2],
    value_type: u32,
    status: Status,
    value: u64,
}

/// `nvmlGpuFabricInfo_t`. All zeros is "no fabric", which must not be an error: UCX would log it.
type Fabric = [u32; 7];

/// `nvmlGpuFabricInfo_v2_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct VersionedFabric {
    version: u32,
    fabric: Fabric,
    health: u32,
}

fn links(device: Device) -> Status<u32> {
    device.identity()?;
    Ok(ledger()?.config().links)
}

fn check_link(device: Device, link: u32) -> Status {
    match links(device)? {
        0 => Err(Code::NOT_SUPPORTED),
        links if link < links => Ok(()),
        _ => Err(Code::INVALID_ARGUMENT),
    }
}

extern "C" fn field_values(device: Device, count: i32, fields: Out<Field>) -> Status {
    const LINK_COUNT: u32 = 91;
    const SWITCH_LINK_COUNT: u32 = 147;
    const LINK_STATE: u32 = 165;
    const CPU_LINK_COUNT: u32 = 170;
    const UNSIGNED_INT: u32 = 1;

    let links = links(device)?;
    for index in 0..usize::try_from(count).map_err(|_| Code::INVALID_ARGUMENT)? {
        // SAFETY: the array has `count` elements.
        let place = unsafe { fields.at(index) };
        let Field { id, scope, .. } = place.input().get()?;
        let (status, value) = match id {
            LINK_COUNT | SWITCH_LINK_COUNT => (Ok(()), links.into()),
            LINK_STATE => (check_link(device, scope), 1),
            CPU_LINK_COUNT => (Ok(()), 0),
            _ => (refuse(&format!("nvmlDeviceGetFieldValues({id})")), 0),
        };
        place.set(Field { id, scope, times: [0; 2], value_type: UNSIGNED_INT, status, value })?;
    }
    Ok(())
}

extern "C" fn state(device: Device, link: u32, active: Out<i32>) -> Status {
    check_link(device, link)?;
    Ok(active.set(1)?)
}

extern "C" fn capability(device: Device, link: u32, capability: i32, has_it: Out<u32>) -> Status {
    const PEER_ACCESS: i32 = 0;
    const PEER_ATOMICS: i32 = 2;
    const VALID: i32 = 5;

    check_link(device, link)?;
    Ok(has_it.set(matches!(capability, PEER_ACCESS | PEER_ATOMICS | VALID).into())?)
}

extern "C" fn remote_end(device: Device, link: u32, info: Out<PciInfo>) -> Status {
    check_link(device, link)?;
    Ok(info.set(PciInfo::on_bus(SWITCH_BUS))?)
}

extern "C" fn peer_status(device: Device, peer: Device, capability: i32, status: Out<i32>) -> Status {
    const OVER_NVLINK: i32 = 2;
    const OK: i32 = 0;
    const NOT_SUPPORTED: i32 = 5;

    let linked = links(device)?.min(links(peer)?) > 0;
    Ok(status.set(if linked || capability != OVER_NVLINK { OK } else { NOT_SUPPORTED })?)
}

extern "C" fn fabric(device: Device, info: Out<Fabric>) -> Status {
    device.identity()?;
    Ok(info.set(Fabric::default())?)
}

extern "C" fn versioned_fabric(device: Device, info: Out<VersionedFabric>) -> Status {
    device.identity()?;
    let version = info.input().get()?.version;
    check_version::<VersionedFabric>(version, 2)?;
    Ok(info.set(VersionedFabric { version, ..Default::default() })?)
}
