//! Memory pools, and their settings.

use std::collections::BTreeMap;
use std::ffi::c_void;

use rankle_device_model::Physical;
use rankle_device_model::ffi::{In, Out, export};

use crate::driver::Driver;
use crate::location::{Grant, Grants, Location, NO_ACCESS, PINNED, READ_WRITE};
use crate::objects::{Ordinal, PoolHandle};
use crate::status::{Code, Status, refuse, require};

export! {
    create as cuMemPoolCreate,
    destroy as cuMemPoolDestroy,
    default_of_device as cuDeviceGetDefaultMemPool,
    current_of_device as cuDeviceGetMemPool,
    set_current_of_device as cuDeviceSetMemPool,
    trim as cuMemPoolTrimTo,
    get_attribute as cuMemPoolGetAttribute,
    set_attribute as cuMemPoolSetAttribute,
    get_access as cuMemPoolGetAccess,
    set_access as cuMemPoolSetAccess,
}

const FIRST_REUSE_POLICY: usize = 1;
const LAST_REUSE_POLICY: usize = 3;
const RELEASE_THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const RESERVED_PEAK: usize = 6;
const USED: usize = 7;
const USED_PEAK: usize = 8;

/// `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    kind: i32,
    handle_types: u32,
    location: Location,
    windows_only: usize,
    /// 0 stands for no limit.
    most_bytes: u64,
}

/// A pool belongs to no context, and outlives them all.
pub struct Pool {
    /// The device's number in the ledger.
    pub device: u32,
    most_bytes: u64,
    /// The memory of each live allocation, by its address, and the size that was asked for.
    allocations: BTreeMap<usize, (Physical, u64)>,
    /// Freed memory that the pool keeps, smallest first.
    spare: Vec<Physical>,
    release_threshold: u64,
    reserved_peak: u64,
    used_peak: u64,
    /// They are only remembered: memory is reused once its stream has reached the free.
    reuse_policies: [i32; 3],
    grants: Grants,
}

impl Pool {
    pub fn new(device: u32) -> Self {
        Self {
            device,
            most_bytes: u64::MAX,
            allocations: BTreeMap::new(),
            spare: Vec::new(),
            release_threshold: 0,
            reserved_peak: 0,
            used_peak: 0,
            reuse_policies: [1; _],
            grants: Grants::from([(device, READ_WRITE)]),
        }
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes as u64) <= self.most_bytes
    }

    pub fn contains(&self, start: usize) -> bool {
        self.allocations.contains_key(&start)
    }

    /// Takes the smallest spare block that fits. If none does, all are given back, since a real pool would join them.
    pub fn take_spare(&mut self, bytes: usize) -> Option<Physical> {
        let fitting = self.spare.iter().position(|block| block.buffer().bytes >= bytes as u64);
        if fitting.is_none() {
            self.spare.clear();
        }
        fitting.map(|index| self.spare.remove(index))
    }

    pub fn add(&mut self, start: usize, bytes: usize, block: Physical) {
        self.allocations.insert(start, (block, bytes as u64));
        self.reserved_peak = self.reserved_peak.max(self.reserved());
        self.used_peak = self.used_peak.max(self.used());
    }

    /// Takes back the allocation at `start`, if it is this pool's.
    pub fn remove(&mut self, start: usize) {
        if let Some((block, _)) = self.allocations.remove(&start) {
            self.spare.push(block);
            self.spare.sort_by_key(|block| block.buffer().bytes);
            self.trim(self.release_threshold);
        }
    }

    fn trim(&mut self, kept_bytes: u64) {
        while self.reserved() > kept_bytes && self.spare.pop().is_some() {}
    }

    fn used(&self) -> u64 {
        self.allocations.values().map(|(_, bytes)| bytes).sum()
    }

    fn reserved(&self) -> u64 {
        let blocks = self.allocations.values().map(|(block, _)| block).chain(&self.spare);
        blocks.map(|block| block.buffer().footprint()).sum()
    }
}

impl Driver {
    pub fn pool(&mut self, handle: PoolHandle) -> Status<&mut Pool> {
        self.pools.get_mut(&handle).ok_or(Code::INVALID_VALUE)
    }

    pub fn add_pool(&mut self, pool: Pool) -> PoolHandle {
        let handle = PoolHandle(self.new_handle());
        self.pools.insert(handle, pool);
        handle
    }
}

extern "C" fn create(result: Out<PoolHandle>, properties: In<Properties>) -> Status {
    let (mut driver, properties) = (Driver::lock()?, properties.get()?);
    require(properties.kind == PINNED && result.required().is_ok())?;
    let device = driver.device_at(properties.location, "cuMemPoolCreate")?;
    if properties.handle_types != 0 {
        return refuse("cuMemPoolCreate(shareable)");
    }
    let most_bytes = if properties.most_bytes == 0 { u64::MAX } else { properties.most_bytes };
    Ok(result.set(driver.add_pool(Pool { most_bytes, ..Pool::new(device) }))?)
}

/// Its allocations live until they are freed.
extern "C" fn destroy(pool: PoolHandle) -> Status {
    let mut driver = Driver::lock()?;
    require(driver.devices.iter().all(|device| device.default_pool != pool))?;
    for device in driver.devices.iter_mut().filter(|device| device.current_pool == pool) {
        device.current_pool = device.default_pool;
    }
    require(driver.pools.remove(&pool).is_some())
}

extern "C" fn default_of_device(pool: Out<PoolHandle>, device: Ordinal) -> Status {
    Ok(pool.set(Driver::lock()?.device(device)?.default_pool)?)
}

extern "C" fn current_of_device(pool: Out<PoolHandle>, device: Ordinal) -> Status {
    Ok(pool.set(Driver::lock()?.device(device)?.current_pool)?)
}

extern "C" fn set_current_of_device(device: Ordinal, pool: PoolHandle) -> Status {
    let mut driver = Driver::lock()?;
    let number = driver.pool(pool)?.device;
    let device = driver.device(device)?;
    require(device.identity.number == number).map(|()| device.current_pool = pool)
}

extern "C" fn trim(pool: PoolHandle, kept_bytes: u64) -> Status {
    Driver::lock()?.pool(pool).map(|pool| pool.trim(kept_bytes))
}

extern "C" fn get_attribute(pool: PoolHandle, attribute: u32, value: Out<c_void>) -> Status {
    let mut driver = Driver::lock()?;
    let pool = driver.pool(pool)?;
    // SAFETY: a policy is an `int`, and each other attribute a `cuuint64_t`.
    let (policy, bytes) = unsafe { (value.cast::<i32>(), value.cast::<u64>()) };
    Ok(match attribute as usize {
        index @ FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
            policy.set(pool.reuse_policies[index - FIRST_REUSE_POLICY])
        }
        RELEASE_THRESHOLD => bytes.set(pool.release_threshold),
        RESERVED => bytes.set(pool.reserved()),
        RESERVED_PEAK => bytes.set(pool.reserved_peak),
        USED => bytes.set(pool.used()),
        USED_PEAK => bytes.set(pool.used_peak),
        _ => return Err(Code::INVALID_VALUE),
    }?)
}

extern "C" fn set_attribute(pool: PoolHandle, attribute: u32, value: Out<c_void>) -> Status {
    let mut driver = Driver::lock()?;
    let pool = driver.pool(pool)?;
    // SAFETY: a policy is an `int`, and each other attribute a `cuuint64_t`.
    let (policy, bytes) = unsafe { (value.cast::<i32>().input(), value.cast::<u64>().input()) };
    match attribute as usize {
        index @ FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
            pool.reuse_policies[index - FIRST_REUSE_POLICY] = policy.get()?
        }
        RELEASE_THRESHOLD => pool.release_threshold = bytes.get()?,
        RESERVED_PEAK if bytes.get()? == 0 => pool.reserved_peak = pool.reserved(),
        USED_PEAK if bytes.get()? == 0 => pool.used_peak = pool.used(),
        _ => return Err(Code::INVALID_VALUE),
    }
    Ok(())
}

extern "C" fn get_access(flags: Out<u32>, pool: PoolHandle, location: In<Location>) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device_at(location.get()?, "cuMemPoolGetAccess")?;
    Ok(flags.set(driver.pool(pool)?.grants.get(&device).copied().unwrap_or(NO_ACCESS))?)
}

/// The grants are only remembered: every device can reach every pool.
extern "C" fn set_access(pool: PoolHandle, grants: In<Grant>, count: usize) -> Status {
    let mut driver = Driver::lock()?;
    let grants = driver.grants(grants, count, "cuMemPoolSetAccess")?;
    driver.pool(pool).map(|pool| pool.grants.extend(grants))
}
