//! Sharing device memory between processes.

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Handle, Kind};

use crate::driver::Driver;
use crate::memory::{new_region, release};
use crate::status::{Status, require};

export! {
    get as cuIpcGetMemHandle,
    open as cuIpcOpenMemHandle cuIpcOpenMemHandle_v2,
    close as cuIpcCloseMemHandle,
}

const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

/// `CUipcMemHandle`. Caches compare all of its bytes.
#[repr(C)]
struct MemoryHandle {
    handle: [u8; Handle::BYTES],
    zeros: [u8; 64 - Handle::BYTES],
}

extern "C" fn get(result: Out<MemoryHandle>, address: usize) -> Status {
    let mut driver = Driver::lock()?;
    driver.current()?;
    let handle = driver.memory.export(address)?.to_bytes();
    Ok(result.set(MemoryHandle { handle, zeros: [0; _] })?)
}

extern "C" fn open(address: Out<usize>, handle: MemoryHandle, flags: u32) -> Status {
    require(flags & !LAZY_ENABLE_PEER_ACCESS == 0)?;
    new_region(address, |memory, _, context| memory.import(&Handle::from_bytes(handle.handle), context))
}

extern "C" fn close(address: usize) -> Status {
    Driver::lock()?.current()?;
    release(address, &[Kind::Imported])
}
