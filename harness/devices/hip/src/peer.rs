//! Access between devices. Each reaches all others, so enabling it is only bookkeeping.

use rankle_device_model::ffi::{Out, export};

use crate::objects::Ordinal;
use crate::runtime::{current, with_runtime};
use crate::status::{Code, Status, require};

export! {
    can_access as hipDeviceCanAccessPeer,
    enable as hipDeviceEnablePeerAccess,
    disable as hipDeviceDisablePeerAccess,
}

extern "C" fn can_access(can: Out<i32>, device: Ordinal, peer: Ordinal) -> Status {
    with_runtime(
        |runtime| Ok(can.set((runtime.device(device)?.agent != runtime.device(peer)?.agent).into())?),
    )
}

extern "C" fn enable(peer: Ordinal, flags: u32) -> Status {
    with_runtime(|runtime| {
        require(flags == 0)?;
        if runtime.device(peer).is_err() || peer == current() {
            return Err(Code::InvalidDevice);
        }
        runtime.peers.insert((current(), peer)).then_some(()).ok_or(Code::PeerAccessAlreadyEnabled)
    })
}

extern "C" fn disable(peer: Ordinal) -> Status {
    with_runtime(|runtime| {
        runtime.device(peer)?;
        runtime.peers.remove(&(current(), peer)).then_some(()).ok_or(Code::PeerAccessNotEnabled)
    })
}
