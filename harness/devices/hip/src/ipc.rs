//! Sharing device memory between processes.

use rankle_device_model::ffi::{Out, export};

use crate::hsa::{IpcHandle, hsa_amd_ipc_memory_attach, hsa_amd_ipc_memory_create};
use crate::memory::release;
use crate::objects::Kind;
use crate::runtime::Runtime;
use crate::status::{Code, Status, recorded, require};

export! {
    get as hipIpcGetMemHandle,
    open as hipIpcOpenMemHandle,
    close as hipIpcCloseMemHandle,
}

const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

/// `hipIpcMemHandle_t`. Caches compare all of its bytes.
#[repr(C)]
struct MemoryHandle {
    handle: IpcHandle,
    bytes: usize,
    owner: u32,
    zeros: [u32; 5],
}

extern "C" fn get(result: Out<MemoryHandle>, address: usize) -> Status {
    recorded(|| {
        let allocation = Runtime::lock()?.find(address).filter(|it| it.kind == Kind::Device);
        let (allocation, result) = (allocation.ok_or(Code::InvalidValue)?, result.required()?);
        let (mut handle, bytes) = (IpcHandle::default(), allocation.bytes);
        hsa_amd_ipc_memory_create(allocation.start, bytes, &mut handle).status()?;
        Ok(result.set(MemoryHandle { handle, bytes, owner: std::process::id(), zeros: [0; _] })?)
    })
}

extern "C" fn open(address: Out<usize>, shared: MemoryHandle, flags: u32) -> Status {
    recorded(|| {
        drop(Runtime::lock()?);
        address.required()?;
        require(flags & !LAZY_ENABLE_PEER_ACCESS == 0)?;
        if shared.owner == std::process::id() {
            return Err(Code::InvalidContext);
        }
        let mut start = 0;
        // SAFETY: the list of agents is empty, which stands for all.
        unsafe { hsa_amd_ipc_memory_attach(&shared.handle, shared.bytes, 0, std::ptr::null(), &mut start) }
            .status()?;
        Runtime::lock()?.remember(Kind::Imported, start, shared.bytes, 0);
        Ok(address.set(start)?)
    })
}

extern "C" fn close(address: usize) -> Status {
    recorded(|| release(address, &[Kind::Imported]))
}
