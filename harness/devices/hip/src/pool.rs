//! Memory pools, and allocation in the order of a stream. A pool keeps no memory that has been freed.

use std::ffi::c_void;

use rankle_device_model::Work;
use rankle_device_model::ffi::{In, Out, export};

use crate::hsa::{hsa_amd_memory_pool_allocate, hsa_amd_memory_pool_free};
use crate::objects::{Allocation, Kind, Ordinal};
use crate::runtime::{Runtime, with_runtime};
use crate::status::{Code, Status, refuse, require};
use crate::stream::{NULL, with_stream};

export! {
    create as hipMemPoolCreate,
    destroy as hipMemPoolDestroy,
    of_device as hipDeviceGetDefaultMemPool hipDeviceGetMemPool,
    attribute as hipMemPoolGetAttribute,
    set_attribute as hipMemPoolSetAttribute,
    trim as hipMemPoolTrimTo,
    allocate as hipMallocAsync,
    allocate_from as hipMallocFromPoolAsync,
    free as hipFreeAsync,
}

/// The attributes up to this one say whether memory may be reused.
const LAST_REUSE_POLICY: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;

pub struct Pool {
    device: Ordinal,
    is_default: bool,
    reuse_policies: [i32; LAST_REUSE_POLICY as usize],
    release_threshold: u64,
}

/// The start of `hipMemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    kind: u32,
    handle_kinds: u32,
    location: u32,
    device: Ordinal,
}

impl Runtime {
    fn pool(&mut self, handle: usize) -> Status<&mut Pool> {
        self.pools.get_mut(&handle).ok_or(Code::InvalidValue)
    }

    fn add_pool(&mut self, device: Ordinal, is_default: bool) -> Status<usize> {
        self.device(device)?;
        let handle = self.new_handle();
        self.pools.insert(handle, Pool { device, is_default, reuse_policies: [1; _], release_threshold: 0 });
        Ok(handle)
    }

    fn default_pool(&mut self, device: Ordinal) -> Status<usize> {
        let found = self.pools.iter().find(|(_, pool)| pool.is_default && pool.device == device);
        found.map(|(&handle, _)| handle).map_or_else(|| self.add_pool(device, true), Ok)
    }
}

extern "C" fn create(result: Out<usize>, properties: In<Properties>) -> Status {
    const PINNED: u32 = 1;
    const ON_DEVICE: u32 = 1;
    with_runtime(|runtime| {
        let (result, properties) = (result.required()?, properties.get()?);
        require(properties.kind == PINNED && properties.location == ON_DEVICE)?;
        Ok(result.set(runtime.add_pool(properties.device, false)?)?)
    })
}

/// What has been allocated from it stays until it is freed.
extern "C" fn destroy(pool: usize) -> Status {
    with_runtime(|runtime| {
        require(!runtime.pool(pool)?.is_default)?;
        runtime.pools.remove(&pool);
        Ok(())
    })
}

extern "C" fn of_device(result: Out<usize>, device: Ordinal) -> Status {
    with_runtime(|runtime| Ok(result.set(runtime.default_pool(device)?)?))
}

extern "C" fn attribute(handle: usize, attribute: u32, value: Out<c_void>) -> Status {
    const RESERVED_NOW: u32 = 5;
    const USED_NOW: u32 = 7;
    with_runtime(|runtime| {
        let used: usize =
            runtime.allocations.values().filter(|it| it.pool == Some(handle)).map(|it| it.bytes).sum();
        let pool = runtime.pool(handle)?;
        // SAFETY: the types are those of the header.
        Ok(unsafe {
            match attribute {
                1..=LAST_REUSE_POLICY => value.cast().set(pool.reuse_policies[attribute as usize - 1]),
                RELEASE_THRESHOLD => value.cast().set(pool.release_threshold),
                RESERVED_NOW | USED_NOW => value.cast().set(used),
                _ => return refuse(&format!("hipMemPoolGetAttribute({attribute})")),
            }
        }?)
    })
}

extern "C" fn set_attribute(pool: usize, attribute: u32, value: Out<c_void>) -> Status {
    with_runtime(|runtime| {
        let pool = runtime.pool(pool)?;
        // SAFETY: the types are those of the header.
        unsafe {
            match attribute {
                1..=LAST_REUSE_POLICY => {
                    pool.reuse_policies[attribute as usize - 1] = value.cast().input().get()?
                }
                RELEASE_THRESHOLD => pool.release_threshold = value.cast().input().get()?,
                _ => return refuse(&format!("hipMemPoolSetAttribute({attribute})")),
            }
        }
        Ok(())
    })
}

extern "C" fn trim(pool: usize) -> Status {
    with_runtime(|runtime| runtime.pool(pool).map(drop))
}

extern "C" fn allocate(address: Out<usize>, bytes: usize, handle: usize) -> Status {
    with_stream(handle, NULL, |_, stream| {
        let pool = Runtime::lock()?.default_pool(stream.context as Ordinal)?;
        allocate_from(address, bytes, pool, handle)
    })
}

/// The memory is there at once, which is never too early.
extern "C" fn allocate_from(address: Out<usize>, bytes: usize, pool: usize, stream: usize) -> Status {
    with_stream(stream, NULL, |_, _| {
        let mut runtime = Runtime::lock()?;
        let device = runtime.pool(pool)?.device;
        let (of_agent, mut start) = (runtime.device(device)?.pool, 0);
        drop(runtime);
        address.set(start)?;
        if bytes > 0 {
            hsa_amd_memory_pool_allocate(of_agent, bytes, 0, &mut start).status()?;
            let mut runtime = Runtime::lock()?;
            let allocation = runtime.remember(Kind::Device, start, bytes, 0);
            *allocation = Allocation { device, pool: Some(pool), ..*allocation };
        }
        Ok(address.set(start)?)
    })
}

/// Later calls no longer know the address, and earlier work of the stream still reaches the memory.
extern "C" fn free(start: usize, stream: usize) -> Status {
    with_stream(stream, NULL, |queue, stream| {
        if start == 0 {
            return Ok(());
        }
        let mut runtime = Runtime::lock()?;
        require(runtime.allocations.get(&start).is_some_and(|it| it.kind == Kind::Device))?;
        runtime.allocations.remove(&start);
        queue.submit(stream, Work::bookkeeping(move || _ = hsa_amd_memory_pool_free(start)));
        Ok(())
    })
}
