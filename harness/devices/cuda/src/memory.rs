//! Allocating and freeing.

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Error, Kind, Memory, Region};

use crate::context::wait_for_context;
use crate::driver::Driver;
use crate::objects::ContextHandle;
use crate::status::{Code, Status, refuse, require};

export! {
    info as cuMemGetInfo_v2,
    allocate as cuMemAlloc_v2,
    allocate_managed as cuMemAllocManaged,
    free as cuMemFree_v2,
    allocate_host as cuMemAllocHost_v2,
    allocate_host_with_flags as cuMemHostAlloc,
    free_host as cuMemFreeHost,
    register as cuMemHostRegister cuMemHostRegister_v2,
    unregister as cuMemHostUnregister,
    host_device_pointer as cuMemHostGetDevicePointer_v2,
    address_range as cuMemGetAddressRange_v2,
}

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
/// Portable, mapped and write-combined: none makes a difference here.
const HOST_ALLOC_FLAGS: u32 = 0b111;
/// Portable and mapped.
const REGISTER_FLAGS: u32 = 0b11;

pub const HOST_KINDS: &[Kind] = &[Kind::Pinned, Kind::Registered];

impl Driver {
    /// The region that contains `address`, which must be of one of the `kinds`.
    pub fn region(&self, address: usize, kinds: &[Kind]) -> Status<Region> {
        self.memory.find(address).filter(|region| kinds.contains(&region.kind)).ok_or(Code::INVALID_VALUE)
    }
}

/// Releases the region that begins at `start`, which must be of one of the `kinds`, once its context is idle.
/// Memory from a pool has no context, so that waits for nothing.
pub fn release(start: usize, kinds: &[Kind]) -> Status {
    let driver = Driver::lock()?;
    let region = driver.region(start, kinds)?;
    require(region.start == start)?;
    let outcome = wait_for_context(driver, ContextHandle(region.context as usize));
    Driver::lock()?.free_now(start)?;
    outcome
}

/// Runs `make` with the current device and context, and hands its address to the caller.
pub fn new_region(
    address: Out<usize>,
    make: impl FnOnce(&mut Memory, u32, u64) -> Result<usize, Error>,
) -> Status {
    let mut driver = Driver::lock()?;
    let (context, device) = (driver.current()?, driver.current_device()?);
    driver.queue.check(context.label())?;
    Ok(address.required()?.set(make(&mut driver.memory, device, context.label())?)?)
}

extern "C" fn info(free: Out<u64>, total: Out<u64>) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.current_device()?;
    let capacity = driver.ledger().config().capacity;
    free.set_if_wanted(capacity.saturating_sub(driver.ledger().used(device)?));
    total.set_if_wanted(capacity);
    Ok(())
}

extern "C" fn allocate(address: Out<usize>, bytes: usize) -> Status {
    new_region(address, |memory, device, context| memory.allocate(device, bytes, context))
}

extern "C" fn allocate_managed(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    require(flags == ATTACH_GLOBAL || flags == ATTACH_HOST)?;
    new_region(address, |memory, _, context| memory.allocate_managed(bytes, context))
}

extern "C" fn free(address: usize) -> Status {
    if address == 0 {
        Driver::lock().map(drop)
    } else {
        release(address, &[Kind::Device, Kind::Pooled, Kind::Managed])
    }
}

extern "C" fn allocate_host(address: Out<usize>, bytes: usize) -> Status {
    new_region(address, |memory, _, context| match bytes {
        0 => Ok(0),
        _ => memory.allocate_pinned(bytes, context),
    })
}

extern "C" fn allocate_host_with_flags(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    require(flags & !HOST_ALLOC_FLAGS == 0)?;
    allocate_host(address, bytes)
}

extern "C" fn free_host(address: usize) -> Status {
    if address == 0 { Driver::lock().map(drop) } else { release(address, &[Kind::Pinned]) }
}

extern "C" fn register(address: usize, bytes: usize, flags: u32) -> Status {
    if flags & !REGISTER_FLAGS != 0 {
        return refuse(&format!("cuMemHostRegister(flags {flags:#x})"));
    }
    let mut driver = Driver::lock()?;
    let context = driver.current()?;
    require(driver.memory.find(address).is_none_or(|region| region.kind == Kind::Registered))?;
    Ok(driver.memory.register(address, bytes, context.label())?)
}

extern "C" fn unregister(address: usize) -> Status {
    release(address, &[Kind::Registered])
        .map_err(|code| if code == Code::INVALID_VALUE { Code::HOST_MEMORY_NOT_REGISTERED } else { code })
}

extern "C" fn host_device_pointer(on_device: Out<usize>, on_host: usize, flags: u32) -> Status {
    Driver::lock()?.region(on_host, HOST_KINDS)?;
    require(flags == 0)?;
    Ok(on_device.set(on_host)?)
}

extern "C" fn address_range(start: Out<usize>, bytes: Out<usize>, address: usize) -> Status {
    let mut driver = Driver::lock()?;
    driver.current()?;
    let region = driver.memory.find(address).ok_or(Code::NOT_FOUND)?;
    start.set_if_wanted(region.start);
    bytes.set_if_wanted(region.bytes);
    Ok(())
}
