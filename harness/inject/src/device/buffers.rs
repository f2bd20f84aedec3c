//! Tells the leak tracer which calls of a driver take and release its buffers.
//!
//! A buffer is known by its address or handle. So of a runtime's call and the driver's call within it, the outer one
//! counts, since it returns last.

use rankle_protocol::call::Call;
use rankle_protocol::trace::HoldingKind::{self, Attached, Device, Managed, Pinned};

use super::foreign::{address, call};
use crate::thread::Errno;
use crate::tracer::Tracer;
use crate::{Words, resolve};

/// What a call does when it succeeds. The numbers are places of arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BufferUse {
    /// It stores a new buffer through the first of the two, and has its size in the second.
    Makes(HoldingKind, usize, usize),
    /// It pins the host memory at the address in its first argument, and has the size in its second.
    Pins,
    /// It maps physical memory at the address in its first argument, and has the size in its second.
    Maps,
    /// It stores the address of a peer's buffer through its first argument. This function tells the size.
    Opens(&'static str),
    /// It releases the buffer in its first argument.
    Releases,
}

impl BufferUse {
    /// What the function `name` does, if the tracer is loaded.
    fn of(name: &str) -> Option<Self> {
        Tracer::get()?;
        Some(match name {
            "cuMemAlloc"
            | "cuMemAllocAsync"
            | "cuMemAllocFromPoolAsync"
            | "cuMemCreate"
            | "cudaMalloc"
            | "cudaMallocAsync"
            | "cudaMallocFromPoolAsync"
            | "hipMalloc"
            | "hipMallocAsync"
            | "hipMallocFromPoolAsync"
            | "hipExtMallocWithFlags"
            | "hipMemCreate"
            | "aclrtMalloc"
            | "aclrtMallocAlign32"
            | "aclrtMallocCached"
            | "halMemCreate" => Self::Makes(Device, 0, 1),
            "hsa_amd_memory_pool_allocate" => Self::Makes(Device, 3, 1),
            "cuMemAllocManaged" | "cudaMallocManaged" | "hipMallocManaged" => Self::Makes(Managed, 0, 1),
            "cuMemAllocHost" | "cuMemHostAlloc" | "cudaMallocHost" | "cudaHostAlloc" | "hipHostMalloc"
            | "hipHostAlloc" | "hipMallocHost" | "hipMemAllocHost" | "aclrtMallocHost" => {
                Self::Makes(Pinned, 0, 1)
            }
            "cuMemHostRegister" | "cudaHostRegister" | "hipHostRegister" => Self::Pins,
            "cuMemMap" | "hipMemMap" | "halMemMap" => Self::Maps,
            "cuIpcOpenMemHandle" | "cudaIpcOpenMemHandle" => Self::Opens("cuMemGetAddressRange_v2"),
            "hipIpcOpenMemHandle" => Self::Opens("hipMemGetAddressRange"),
            "hsa_amd_ipc_memory_attach" => Self::Makes(Attached, 4, 1),
            "cuMemFree"
            | "cuMemFreeAsync"
            | "cuMemFreeHost"
            | "cuMemHostUnregister"
            | "cuMemRelease"
            | "cuMemUnmap"
            | "cuIpcCloseMemHandle"
            | "cudaFree"
            | "cudaFreeAsync"
            | "cudaFreeHost"
            | "cudaHostUnregister"
            | "cudaIpcCloseMemHandle"
            | "hipFree"
            | "hipFreeAsync"
            | "hipHostFree"
            | "hipFreeHost"
            | "hipHostUnregister"
            | "hipMemRelease"
            | "hipMemUnmap"
            | "hipIpcCloseMemHandle"
            | "hsa_amd_memory_pool_free"
            | "hsa_amd_ipc_memory_detach"
            | "aclrtFree"
            | "aclrtFreeHost"
            | "halMemRelease"
            | "halMemUnmap" => Self::Releases,
            _ => return None,
        })
    }

    /// What an intercepted `call` does.
    pub fn of_call(call: Call) -> Option<Self> {
        Self::of(call.name())
    }

    /// What `symbol` does, if it is no call that is intercepted anyway. It then needs a stub.
    pub fn of_other_symbol(symbol: &str) -> Option<Self> {
        Self::of(symbol).filter(|_| Call::of_symbol(symbol).is_none())
    }

    /// Reports a call with these arguments that has succeeded.
    pub fn report(self, words: &Words) -> Option<()> {
        let (tracer, _errno) = (Tracer::get()?, Errno::save());
        // SAFETY: the call has stored an address or a handle through that argument.
        let stored = |place: usize| unsafe { (words[place] as *const usize).as_ref().copied() };
        match self {
            Self::Makes(kind, buffer, size) => tracer.take(stored(buffer)?, words[size], kind),
            Self::Pins => tracer.take(words[0], words[1], Pinned),
            Self::Maps => {
                // Only an unmap lets go of physical memory. Giving its addresses back does not.
                tracer.abandon(words[0]);
                tracer.take(words[0], words[1], Attached);
            }
            Self::Opens(address_range) => {
                let (buffer, mut start, mut bytes) = (stored(0)?, 0_usize, 0_usize);
                // SAFETY: it stores an address and a size, and does not follow the buffer's address.
                unsafe {
                    call(resolve::next(address_range), [address(&mut start), address(&mut bytes), buffer])
                }?;
                tracer.take(buffer, bytes, Attached);
            }
            Self::Releases => tracer.release(words[0]),
        }
        Some(())
    }
}
