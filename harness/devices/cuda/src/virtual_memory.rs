//! Virtual memory management: reserving addresses, creating and sharing physical memory, and mapping it.

use std::collections::BTreeMap;
use std::os::fd::{IntoRawFd, RawFd};

use rankle_device_model::ffi::{In, Out, export};
use rankle_device_model::{GRANULARITY, Kind, Physical, Region};

use crate::context::wait_for_context;
use crate::driver::Driver;
use crate::location::{Grant, Grants, Location, NO_ACCESS, PINNED};
use crate::objects::{ContextHandle, Ordinal};
use crate::status::{Code, Status, require};

export! {
    granularity as cuMemGetAllocationGranularity,
    reserve as cuMemAddressReserve,
    unreserve as cuMemAddressFree,
    create as cuMemCreate,
    retain as cuMemRetainAllocationHandle,
    release as cuMemRelease,
    properties as cuMemGetAllocationPropertiesFromHandle,
    export as cuMemExportToShareableHandle,
    import as cuMemImportFromShareableHandle,
    map as cuMemMap,
    unmap as cuMemUnmap,
    set_access as cuMemSetAccess,
    get_access as cuMemGetAccess,
}

/// The only kind of shareable handle that the device has.
const FILE_DESCRIPTOR: u32 = 1;
const SMALLEST_PAGE: usize = 4096;

/// `CUmemGenericAllocationHandle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
struct AllocationHandle(usize);

/// `CUmemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    kind: i32,
    handle_types: u32,
    location: Location,
    windows_only: usize,
    flags: [u8; 8],
}

#[derive(Clone)]
struct Allocation {
    handle: AllocationHandle,
    physical: Physical,
    properties: Properties,
}

struct Mapping {
    allocation: Allocation,
    grants: Grants,
}

/// It belongs to no context, and outlives them all.
#[derive(Default)]
pub struct VirtualMemory {
    /// Each allocation that the program has a handle to, and how often it has to release that.
    handles: BTreeMap<AllocationHandle, (Allocation, u64)>,
    mappings: BTreeMap<usize, Mapping>,
}

impl VirtualMemory {
    /// The kinds of shareable handle that were requested for the mapping at `start`.
    pub fn handle_types(&self, start: usize) -> u32 {
        self.mappings.get(&start).map_or(0, |mapping| mapping.allocation.properties.handle_types)
    }

    fn allocation(&self, handle: AllocationHandle) -> Status<Allocation> {
        Ok(self.handles.get(&handle).ok_or(Code::INVALID_VALUE)?.0.clone())
    }

    fn retain(&mut self, allocation: Allocation, result: Out<AllocationHandle>) -> Status {
        result.set(allocation.handle)?;
        self.handles.entry(allocation.handle).or_insert((allocation, 0)).1 += 1;
        Ok(())
    }
}

impl Driver {
    fn adopt(&mut self, physical: Physical, properties: Properties, result: Out<AllocationHandle>) -> Status {
        let handle = AllocationHandle(self.new_handle());
        self.virtual_memory.retain(Allocation { handle, physical, properties }, result)
    }

    fn mapping_of(&self, address: usize) -> Status<&Mapping> {
        Ok(&self.virtual_memory.mappings[&self.region(address, &[Kind::Mapped])?.start])
    }

    /// The mappings that make up a range, which must have no gap and cut none of them.
    fn whole_mappings(&self, start: usize, bytes: usize) -> Status<Vec<Region>> {
        let (mut mappings, mut covered) = (Vec::new(), 0);
        while covered < bytes {
            let mapping = self.region(start + covered, &[Kind::Mapped])?;
            require(mapping.start == start + covered)?;
            covered += mapping.bytes;
            mappings.push(mapping);
        }
        require(covered == bytes && bytes > 0).map(|()| mappings)
    }
}

extern "C" fn granularity(bytes: Out<usize>, properties: In<Properties>, _least_or_best: u32) -> Status {
    drop(Driver::lock()?);
    require(properties.get()?.kind == PINNED)?;
    Ok(bytes.set(GRANULARITY)?)
}

extern "C" fn reserve(result: Out<usize>, bytes: usize, alignment: usize, hint: usize, flags: u64) -> Status {
    let memory = &mut Driver::lock()?.memory;
    require(bytes > 0 && (bytes | hint).is_multiple_of(SMALLEST_PAGE) && flags == 0)?;
    require(alignment.count_ones() <= 1 && result.required().is_ok())?;
    let is_hint_usable = hint != 0 && hint.is_multiple_of(alignment.max(1));
    let at_hint = is_hint_usable.then(|| memory.reserve_range_at(hint, bytes).ok()).flatten();
    Ok(result.set(at_hint.map_or_else(|| memory.reserve_range(bytes, alignment), Ok)?)?)
}

extern "C" fn unreserve(start: usize, bytes: usize) -> Status {
    let mut driver = Driver::lock()?;
    let range = driver.memory.range_of(start).ok_or(Code::INVALID_VALUE)?;
    require(range.start == start && range.len() == bytes)?;
    require(driver.virtual_memory.mappings.range(range).next().is_none())?;
    Ok(driver.memory.free_range(start)?)
}

extern "C" fn create(
    result: Out<AllocationHandle>,
    bytes: usize,
    properties: In<Properties>,
    flags: u64,
) -> Status {
    let (mut driver, properties) = (Driver::lock()?, properties.get()?);
    require(properties.kind == PINNED && bytes.is_multiple_of(GRANULARITY) && flags == 0)?;
    // Healthy stacks probe for host memory and fabric handles in this way, and many real systems have neither. The
    // device's attributes deny both, so the record does not name the call.
    if properties.location.is_on_host() || properties.handle_types & !FILE_DESCRIPTOR != 0 {
        return Err(Code::NOT_SUPPORTED);
    }
    let device = driver.device_at(properties.location, "cuMemCreate")?;
    let physical = driver.memory.create(device, bytes)?;
    driver.adopt(physical, properties, result)
}

/// UCX and Open MPI also call this to learn whether `cuMemMap` made a pointer.
extern "C" fn retain(result: Out<AllocationHandle>, address: usize) -> Status {
    let mut driver = Driver::lock()?;
    let allocation = driver.mapping_of(address)?.allocation.clone();
    driver.virtual_memory.retain(allocation, result)
}

/// The memory lives on while it is mapped.
extern "C" fn release(handle: AllocationHandle) -> Status {
    let handles = &mut Driver::lock()?.virtual_memory.handles;
    let (_, references) = handles.get_mut(&handle).ok_or(Code::INVALID_VALUE)?;
    *references -= 1;
    if *references == 0 {
        handles.remove(&handle);
    }
    Ok(())
}

extern "C" fn properties(result: Out<Properties>, handle: AllocationHandle) -> Status {
    Ok(result.set(Driver::lock()?.virtual_memory.allocation(handle)?.properties)?)
}

extern "C" fn export(result: Out<RawFd>, handle: AllocationHandle, handle_type: u32, flags: u64) -> Status {
    let driver = Driver::lock()?;
    let Allocation { physical, properties, .. } = driver.virtual_memory.allocation(handle)?;
    require(handle_type == FILE_DESCRIPTOR && properties.handle_types == handle_type && flags == 0)?;
    let result = result.required()?;
    Ok(result.set(driver.memory.session().export_descriptor(physical.buffer())?.into_raw_fd())?)
}

/// A descriptor arrives in place of a pointer.
extern "C" fn import(result: Out<AllocationHandle>, descriptor: usize, handle_type: u32) -> Status {
    let mut driver = Driver::lock()?;
    require(handle_type == FILE_DESCRIPTOR)?;
    let physical = driver.memory.claim_descriptor(descriptor as RawFd)?;
    let owner = driver.ordinal_where(|it| it.number == physical.buffer().device);
    // Memory on a device that this process cannot see counts for its first one.
    let location = Location::of(owner.unwrap_or(Ordinal(0)));
    let properties =
        Properties { kind: PINNED, handle_types: handle_type, location, windows_only: 0, flags: [0; _] };
    driver.adopt(physical, properties, result)
}

extern "C" fn map(start: usize, bytes: usize, offset: usize, handle: AllocationHandle, flags: u64) -> Status {
    let mut driver = Driver::lock()?;
    require(offset == 0 && flags == 0)?;
    let allocation = driver.virtual_memory.allocation(handle)?;
    let mapped = driver.memory.map(start, bytes, allocation.physical.clone(), ContextHandle::NONE.label());
    require(mapped.is_ok())?;
    driver.virtual_memory.mappings.insert(start, Mapping { allocation, grants: Grants::new() });
    Ok(driver.memory.set_accessible(start, false)?)
}

extern "C" fn unmap(start: usize, bytes: usize) -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.current().unwrap_or(ContextHandle::NONE);
    let outcome = wait_for_context(driver, context);
    let mut driver = Driver::lock()?;
    for mapping in driver.whole_mappings(start, bytes)? {
        driver.virtual_memory.mappings.remove(&mapping.start);
        driver.memory.release(mapping.start)?;
    }
    outcome
}

/// Once one device may read a mapping, all can read and write it.
extern "C" fn set_access(start: usize, bytes: usize, grants: In<Grant>, count: usize) -> Status {
    let mut driver = Driver::lock()?;
    let grants = driver.grants(grants, count, "cuMemSetAccess")?;
    for Region { start, .. } in driver.whole_mappings(start, bytes)? {
        let mapping = driver.virtual_memory.mappings.get_mut(&start).ok_or(Code::INVALID_VALUE)?;
        mapping.grants.extend(&grants);
        let is_accessible = mapping.grants.values().any(|&flags| flags != NO_ACCESS);
        driver.memory.set_accessible(start, is_accessible)?;
    }
    Ok(())
}

extern "C" fn get_access(flags: Out<u64>, location: In<Location>, address: usize) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device_at(location.get()?, "cuMemGetAccess")?;
    Ok(flags.set(driver.mapping_of(address)?.grants.get(&device).copied().unwrap_or(NO_ACCESS).into())?)
}
