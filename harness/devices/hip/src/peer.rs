//! Access between devices. Each reaches all others, so enabling it is only bookkeeping.

use rankle_device_model::ffi::{Out, export};

use crate::objects::Ordinal;
use crate::runtime::{current, with_runtime};
use crate::status::{Code, Status, require};

export! {
    can_access as hipDeviceCanAccessPeer,
    enable as hipDeviceEnablePeerAccess,
    disable as hipDeviceDisablePeerAccess,
    link as hipExtGetLinkTypeAndHopCount,
}

extern "C" fn can_access(can: Out<i32>, device: Ordinal, peer: Ordinal) -> Status {
    with_runtime(
        |runtime| Ok(can.set((runtime.device(device)?.agent != runtime.device(peer)?.agent).into())?),
    )
}

/// The kinds are HSA's.
extern "C" fn link(device: Ordinal, peer: Ordinal, kind: Out<u32>, hops: Out<u32>) -> Status {
    const PCIE: u32 = 2;
    const XGMI: u32 = 4;
    with_runtime(|runtime| {
        require(runtime.device(device)?.agent != runtime.device(peer)?.agent)?;
        let link = if runtime.ledger.config().links > 0 { (XGMI, 1) } else { (PCIE, 2) };
        Ok(kind.set(link.0).and(hops.set(link.1))?)
    })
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
