//! Allocating and freeing.

use rankle_device_model::ffi::{Out, export};

use crate::hsa::{
    hsa_amd_ipc_memory_detach, hsa_amd_memory_lock, hsa_amd_memory_pool_allocate, hsa_amd_memory_pool_free,
    hsa_amd_memory_unlock,
};
use crate::objects::{Allocation, Kind};
use crate::runtime::{Runtime, current, wait_for, with_runtime};
use crate::status::{Code, Status, recorded, require};

export! {
    allocate as hipMalloc,
    allocate_with_flags as hipExtMallocWithFlags,
    allocate_managed as hipMallocManaged,
    allocate_host as hipMallocHost hipMemAllocHost,
    allocate_host_with_flags as hipHostMalloc hipHostAlloc,
    free as hipFree,
    free_host as hipHostFree hipFreeHost,
    register as hipHostRegister,
    unregister as hipHostUnregister,
    host_device_pointer as hipHostGetDevicePointer,
    address_range as hipMemGetAddressRange,
}

impl Runtime {
    /// The allocation that contains `address`.
    pub fn find(&self, address: usize) -> Option<Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        (address - allocation.start < allocation.bytes).then_some(*allocation)
    }

    pub fn remember(&mut self, kind: Kind, start: usize, bytes: usize, flags: u32) -> &mut Allocation {
        let id = (self.new_handle() / align_of::<u128>()) as u32;
        let allocation = Allocation { kind, start, bytes, device: current(), flags, id, pool: None };
        self.allocations.entry(start).and_modify(|stale| *stale = allocation).or_insert(allocation)
    }
}

/// Gives back the allocation that begins at `start`, which must be of one of the `kinds`.
pub fn release(start: usize, kinds: &[Kind]) -> Status {
    // Any device may be copying to or from it. A failure of that work is for later calls to report.
    let _ = wait_for(None);
    let mut runtime = Runtime::lock()?;
    let allocation = runtime.allocations.get(&start).filter(|it| kinds.contains(&it.kind));
    let allocation = *allocation.ok_or(Code::InvalidValue)?;
    // Remove the entry first, because another thread may get the address as soon as HSA has freed it.
    runtime.allocations.remove(&start);
    drop(runtime);
    let outcome = match allocation.kind {
        Kind::Imported => hsa_amd_ipc_memory_detach(start),
        Kind::Registered | Kind::Module | Kind::ManagedVariable => hsa_amd_memory_unlock(start),
        Kind::Device | Kind::Managed | Kind::Pinned => hsa_amd_memory_pool_free(start),
    };
    outcome.status().or_else(|code| {
        Runtime::lock()?.allocations.insert(start, allocation);
        Err(code)
    })
}

fn allocate_as(kind: Kind, address: Out<usize>, bytes: usize, flags: u32) -> Status {
    recorded(|| {
        let runtime = Runtime::lock()?;
        let pool = if kind == Kind::Device { runtime.device(current())?.pool } else { runtime.host_pool };
        drop(runtime);
        let mut start = 0;
        address.set(start)?;
        if bytes > 0 {
            hsa_amd_memory_pool_allocate(pool, bytes, 0, &mut start).status()?;
            Runtime::lock()?.remember(kind, start, bytes, flags);
        }
        Ok(address.set(start)?)
    })
}

extern "C" fn allocate(address: Out<usize>, bytes: usize) -> Status {
    allocate_as(Kind::Device, address, bytes, 0)
}

/// The flags choose how kernels cache the memory.
extern "C" fn allocate_with_flags(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    allocate_as(Kind::Device, address, bytes, flags)
}

extern "C" fn allocate_managed(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    const ATTACH_GLOBAL: u32 = 1;
    const ATTACH_HOST: u32 = 2;
    recorded(|| require(bytes > 0 && (flags == ATTACH_GLOBAL || flags == ATTACH_HOST)))?;
    allocate_as(Kind::Managed, address, bytes, flags)
}

extern "C" fn allocate_host(address: Out<usize>, bytes: usize) -> Status {
    allocate_as(Kind::Pinned, address, bytes, 0)
}

extern "C" fn allocate_host_with_flags(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    allocate_as(Kind::Pinned, address, bytes, flags)
}

fn free_any_of(kinds: &[Kind], address: usize) -> Status {
    recorded(|| if address == 0 { Runtime::lock().map(drop) } else { release(address, kinds) })
}

/// Unlike `cudaFree`, this frees pinned memory too.
extern "C" fn free(address: usize) -> Status {
    free_any_of(&[Kind::Device, Kind::Managed, Kind::Pinned], address)
}

extern "C" fn free_host(address: usize) -> Status {
    free_any_of(&[Kind::Pinned], address)
}

extern "C" fn register(start: usize, bytes: usize, flags: u32) -> Status {
    with_runtime(|runtime| {
        let before_end = runtime.allocations.range(..start.saturating_add(bytes)).next_back();
        if before_end.is_some_and(|(_, other)| other.start + other.bytes > start) {
            return Err(Code::HostMemoryAlreadyRegistered);
        }
        // SAFETY: the list of agents is empty, which stands for all.
        unsafe { hsa_amd_memory_lock(start, bytes, std::ptr::null(), 0, &mut 0) }.status()?;
        runtime.remember(Kind::Registered, start, bytes, flags);
        Ok(())
    })
}

extern "C" fn unregister(start: usize) -> Status {
    recorded(|| release(start, &[Kind::Registered]).map_err(|_| Code::HostMemoryNotRegistered))
}

extern "C" fn host_device_pointer(on_device: Out<usize>, on_host: usize, flags: u32) -> Status {
    with_runtime(|runtime| {
        let kind = runtime.find(on_host).map(|allocation| allocation.kind);
        require(flags == 0 && matches!(kind, Some(Kind::Pinned | Kind::Registered)))?;
        Ok(on_device.set(on_host)?)
    })
}

extern "C" fn address_range(start: Out<usize>, bytes: Out<usize>, address: usize) -> Status {
    with_runtime(|runtime| {
        let allocation = runtime.find(address).ok_or(Code::NotFound)?;
        start.set_if_wanted(allocation.start);
        bytes.set_if_wanted(allocation.bytes);
        Ok(())
    })
}
