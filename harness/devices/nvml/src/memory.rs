//! Memory in use, by device and by process.

use rankle_device_model::ffi::{Out, export};

use crate::device::Device;
use crate::library::ledger;
use crate::status::{Code, Status, check_version};

export! {
    info as nvmlDeviceGetMemoryInfo,
    versioned_info as nvmlDeviceGetMemoryInfo_v2,
    processes as nvmlDeviceGetComputeRunningProcesses_v2 nvmlDeviceGetComputeRunningProcesses_v3,
}

/// `nvmlMemory_t`.
#[repr(C)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
}

/// `nvmlMemory_v2_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct VersionedMemory {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

/// `nvmlProcessInfo_t`.
#[repr(C)]
struct Process {
    pid: u32,
    used: u64,
    /// The GPU and compute instances of a partitioned device.
    instances: [u32; 2],
}

fn memory(device: Device) -> Status<Memory> {
    let ledger = ledger()?;
    let (total, used) = (ledger.config().capacity, ledger.used(device.identity()?.number)?);
    Ok(Memory { total, free: total.saturating_sub(used), used })
}

extern "C" fn info(device: Device, info: Out<Memory>) -> Status {
    Ok(info.set(memory(device)?)?)
}

extern "C" fn versioned_info(device: Device, info: Out<VersionedMemory>) -> Status {
    let Memory { total, free, used } = memory(device)?;
    let version = info.input().get()?.version;
    check_version::<VersionedMemory>(version, 2)?;
    Ok(info.set(VersionedMemory { version, total, reserved: 0, free, used })?)
}

extern "C" fn processes(device: Device, count: Out<u32>, processes: Out<Process>) -> Status {
    let device = device.identity()?.number;
    let mut users = ledger()?.snapshot()?.ranks;
    users.retain(|user| user.device == device && user.used > 0);
    let capacity = count.input().get()? as usize;
    count.set(users.len() as u32)?;
    if users.len() > capacity {
        return Err(Code::INSUFFICIENT_SIZE);
    }
    for (index, user) in users.iter().enumerate() {
        // SAFETY: the array has room for all users.
        let process = unsafe { processes.at(index) };
        process.set(Process { pid: user.pid, used: user.used, instances: [u32::MAX; 2] })?;
    }
    Ok(())
}
