//! Reserving addresses, creating physical memory and mapping it.

use rankle_device_model::GRANULARITY;
use rankle_device_model::ffi::{In, Out, export};

use super::status::{Status, refuse, require};
use crate::allocations::PhysicalHandle;
use crate::driver::Driver;
use crate::statistics::Module;

export! {
    reserve as halMemAddressReserve,
    unreserve as halMemAddressFree,
    granularity as halMemGetAllocationGranularity,
    create as halMemCreate,
    release as halMemRelease,
    map as halMemMap,
    unmap as halMemUnmap,
}

/// `struct drv_mem_prop`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    side: u32,
    device: u32,
    module: u32,
    pages: u32,
    memory: u32,
    reserved: u64,
}

impl Properties {
    /// Only a device's HBM is modelled, and none of it in pages of 1 GiB.
    fn modelled(properties: In<Self>, call: &str) -> Status<Self> {
        const ON_DEVICE: u32 = 1;
        const NORMAL: u32 = 0;
        const HUGE: u32 = 1;
        const HBM: u32 = 0;

        let properties @ Self { side, pages, memory, reserved, .. } = properties.get()?;
        require(reserved == 0)?;
        match (side, pages, memory) {
            (ON_DEVICE, NORMAL | HUGE, HBM) => Ok(properties),
            _ => refuse(&format!("{call}(side {side}, page type {pages}, memory type {memory})")),
        }
    }
}

/// The flags choose which page tables the range gets, and there are none here.
extern "C" fn reserve(
    result: Out<usize>,
    bytes: usize,
    alignment: usize,
    start: usize,
    _flags: u64,
) -> Status {
    require(bytes > 0 && alignment == 0)?;
    Ok(result.required()?.set(Driver::lock()?.reserve(start, bytes)?)?)
}

extern "C" fn unreserve(start: usize) -> Status {
    Ok(Driver::lock()?.unreserve(start)?)
}

extern "C" fn granularity(properties: In<Properties>, _least_or_best: i32, bytes: Out<usize>) -> Status {
    Properties::modelled(properties, "halMemGetAllocationGranularity")?;
    Ok(bytes.set(GRANULARITY)?)
}

extern "C" fn create(
    handle: Out<PhysicalHandle>,
    bytes: usize,
    properties: In<Properties>,
    flags: u64,
) -> Status {
    require(bytes > 0 && flags == 0)?;
    let Properties { device, module, .. } = Properties::modelled(properties, "halMemCreate")?;
    let module = if module == 0 { Module::ASCENDCL } else { Module(module) };
    Ok(handle.required()?.set(Driver::lock()?.create(device, bytes, module)?)?)
}

extern "C" fn release(handle: PhysicalHandle) -> Status {
    Ok(Driver::lock()?.release(handle)?)
}

extern "C" fn map(start: usize, bytes: usize, offset: usize, handle: PhysicalHandle, flags: u64) -> Status {
    require(start != 0 && bytes > 0 && offset == 0 && flags == 0)?;
    Ok(Driver::lock()?.map(start, bytes, handle)?)
}

extern "C" fn unmap(start: usize) -> Status {
    Ok(Driver::lock()?.unmap(start)?)
}
