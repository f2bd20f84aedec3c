//! What the devices are and how they are connected: one server of 910B cards, in no super pod.

use std::ffi::c_char;

use rankle_device_model::ffi::{Out, export};

use super::device::UserId;
use super::status::{Code, Status, refuse, require};
use crate::driver::Driver;

export! {
    soc_name as aclrtGetSocName,
    logic_id as rtGetLogicDevIdByUserDevId aclrtGetLogicDevIdByUserDevId aclrtGetPhyDevIdByUserDevId,
    physical_id as aclrtGetPhyDevIdByLogicDevId,
    process_id as rtDeviceGetBareTgid aclrtDeviceGetBareTgid,
    info as rtGetDeviceInfo,
    check_peers as rtEnableP2P rtDisableP2P,
    peer_status as rtGetP2PStatus,
    enable_peer as aclrtDeviceEnablePeerAccess,
}

/// From this name, libraries conclude that only devices in the same group of eight reach each other.
extern "C" fn soc_name() -> *const c_char {
    c"Ascend910B3".as_ptr()
}

extern "C" fn logic_id(device: UserId, id: Out<u32>) -> Status {
    Ok(id.set(Driver::lock()?.logic_id(device)?)?)
}

/// The physical id equals the logic id. On hardware they differ only in a container that has some of its host's
/// devices.
extern "C" fn physical_id(logic_id: u32, id: Out<u32>) -> Status {
    Ok(id.set(Driver::lock()?.ledger().device(logic_id)?.number)?)
}

extern "C" fn process_id(id: Out<u32>) -> Status {
    Ok(id.set(std::process::id())?)
}

extern "C" fn info(device: UserId, module: i32, item: i32, value: Out<i64>) -> Status {
    const SYSTEM: i32 = 0;
    const DEVICE_IN_POD: i32 = 26;
    const SERVER_IN_POD: i32 = 27;
    const POD: i32 = 29;
    const NO_SERVER: i64 = 0x3ff;
    const NO_POD: i64 = 0xffff_ffff;

    let id = Driver::lock()?.logic_id(device)?;
    let answer = match (module, item) {
        (SYSTEM, DEVICE_IN_POD) => id.into(),
        (SYSTEM, SERVER_IN_POD) => NO_SERVER,
        (SYSTEM, POD) => NO_POD,
        _ => return refuse(&format!("rtGetDeviceInfo({module}, {item})")),
    };
    Ok(value.set(answer)?)
}

/// Peers always have access to each other, so there is nothing to switch.
extern "C" fn check_peers(device: UserId, physical_peer: u32) -> Status {
    let driver = Driver::lock()?;
    driver.logic_id(device)?;
    driver.ledger().device(physical_peer)?;
    Ok(())
}

extern "C" fn peer_status(device: UserId, physical_peer: u32, enabled: Out<u32>) -> Status {
    check_peers(device, physical_peer)?;
    Ok(enabled.set(1)?)
}

extern "C" fn enable_peer(peer: UserId, flags: u32) -> Status {
    let driver = Driver::lock()?;
    require(flags == 0)?;
    if driver.current()? == driver.logic_id(peer)? { Err(Code::RT_PARAM_INVALID) } else { Ok(()) }
}
