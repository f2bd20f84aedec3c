//! Allocating and freeing, and asking what is in use.

use std::collections::BTreeMap;

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Error, Kind};

use super::device::UserId;
use super::status::{Code, Status, refuse, require};
use crate::driver::Driver;
use crate::statistics::{Allocation, Module, Pool};

export! {
    allocate as aclrtMalloc,
    free as aclrtFree,
    allocate_host as aclrtMallocHost,
    free_host as aclrtFreeHost,
    info as aclrtGetMemInfo,
    usage as aclrtGetMemUsageInfo,
}

/// The label of host memory, which outlives the closing of any device.
const ON_HOST: u64 = u64::MAX;

/// `aclrtMemUsageInfo`.
#[repr(C)]
struct ModuleUsage {
    name: [u8; 32],
    current: u64,
    peak: u64,
    reserved: [usize; 8],
}

const _: () = assert!(size_of::<ModuleUsage>() == 112);

/// The policy, which asks for a kind of page, is ignored. Here the size alone decides that.
extern "C" fn allocate(address: Out<usize>, bytes: usize, _policy: i32) -> Status {
    let mut driver = Driver::lock()?;
    require(address.required().is_ok() && bytes > 0)?;
    let device = driver.current()?;
    let start = driver.account(Module::APP, |memory| {
        let start = memory.allocate(device, bytes, device.into())?;
        Ok((start, memory.find(start).and_then(|region| region.buffer).ok_or(Error::InvalidAddress)?))
    })?;
    Ok(address.set(start)?)
}

extern "C" fn allocate_host(address: Out<usize>, bytes: usize) -> Status {
    let mut driver = Driver::lock()?;
    require(address.required().is_ok() && bytes > 0)?;
    driver.current()?;
    let start = driver.memory.allocate_pinned(bytes, ON_HOST)?;
    driver.statistics.allocated(Module::APP, on_host(bytes));
    Ok(address.set(start)?)
}

extern "C" fn free(address: usize) -> Status {
    release(address, Kind::Device)
}

extern "C" fn free_host(address: usize) -> Status {
    release(address, Kind::Pinned)
}

fn release(start: usize, kind: Kind) -> Status {
    let mut driver = Driver::lock()?;
    require(start != 0)?;
    let region =
        driver.memory.find(start).filter(|region| region.kind == kind).ok_or(Code::DRIVER_INTERNAL)?;
    driver.memory.release(start)?;
    driver.statistics.freed(Module::APP, region.buffer.map_or(on_host(region.bytes), Allocation::from));
    Ok(())
}

fn on_host(bytes: usize) -> Allocation {
    Allocation { pool: Pool::Host, bytes: bytes as u64 }
}

extern "C" fn info(kind: i32, free: Out<u64>, total: Out<u64>) -> Status {
    const HBM: i32 = 1;

    if kind != HBM {
        return refuse(&format!("aclrtGetMemInfo({kind})"));
    }
    let driver = Driver::lock()?;
    let (capacity, used) = (driver.ledger().config().capacity, driver.ledger().used(driver.current()?)?);
    Ok(free.set(capacity.saturating_sub(used)).and(total.set(capacity))?)
}

extern "C" fn usage(device: UserId, rows: Out<ModuleUsage>, capacity: usize, filled: Out<usize>) -> Status {
    let driver = Driver::lock()?;
    let mut modules = BTreeMap::new();
    for (_, module, usage) in driver.statistics.on(Some(driver.logic_id(device)?)) {
        let name = std::array::from_fn(|index| module.name().as_bytes().get(index).copied().unwrap_or(0));
        let row =
            modules.entry(module).or_insert(ModuleUsage { name, current: 0, peak: 0, reserved: [0; _] });
        row.current += usage.current;
        row.peak += usage.peak;
    }
    filled.set(modules.len().min(capacity))?;
    // SAFETY: the array has `capacity` elements.
    Ok((0..capacity)
        .zip(modules.into_values())
        .try_for_each(|(index, row)| unsafe { rows.at(index) }.set(row))?)
}
