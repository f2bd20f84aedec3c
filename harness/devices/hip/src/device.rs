//! Devices, and each thread's current one.

use std::ffi::c_char;

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, Text, export};

use crate::hsa::Node;
use crate::memory;
use crate::objects::Ordinal;
use crate::runtime::{CURRENT, Runtime, current, wait_for, with_runtime};
use crate::status::{Code, Status, recorded, refuse, require};

export! {
    count as hipGetDeviceCount,
    get_current as hipGetDevice,
    set_current as hipSetDevice,
    get as hipDeviceGet,
    name as hipDeviceGetName,
    uuid as hipDeviceGetUuid,
    pci_address as hipDeviceGetPCIBusId,
    by_pci_address as hipDeviceGetByPCIBusId,
    total_memory as hipDeviceTotalMem,
    memory_info as hipMemGetInfo,
    synchronize as hipDeviceSynchronize,
    reset as hipDeviceReset,
    context as hipCtxGetCurrent,
    limit as hipDeviceGetLimit,
    set_limit as hipDeviceSetLimit,
    flags as hipGetDeviceFlags,
    set_flags as hipSetDeviceFlags,
}

const STACK_LIMIT: u32 = 0;
const MOST_STACK_BYTES: usize = 128 << 10;

/// What a program has chosen for a device. It can read that back, and nothing else depends on it.
pub struct Settings {
    flags: u32,
    stack_bytes: usize,
}

impl Node {
    /// The digits after `GPU-`, which HIP hands out as they are.
    pub fn uuid_bytes(&self) -> [u8; 16] {
        self.uuid.as_bytes().last_chunk().copied().unwrap_or_default()
    }

    fn pci_address(&self) -> String {
        format!("{:04x}:{:02x}:00.0", Identity::PCI_DOMAIN, self.pci_bus)
    }
}

extern "C" fn count(count: Out<i32>) -> Status {
    // Set the count even on failure, since programs read it without checking the status.
    count.set_if_wanted(0);
    with_runtime(|runtime| Ok(count.set(runtime.devices.len() as i32)?))
}

extern "C" fn get_current(device: Out<Ordinal>) -> Status {
    get(device, current())
}

extern "C" fn set_current(device: Ordinal) -> Status {
    with_runtime(|runtime| runtime.device(device).map(|_| CURRENT.set(device)))
}

extern "C" fn get(device: Out<Ordinal>, ordinal: Ordinal) -> Status {
    with_runtime(|runtime| runtime.device(ordinal).and_then(|_| Ok(device.set(ordinal)?)))
}

extern "C" fn name(text: Out<c_char>, capacity: i32, device: Ordinal) -> Status {
    with_runtime(|runtime| {
        // SAFETY: the capacity is the caller's.
        Ok(unsafe { text.set_text(&runtime.device(device)?.name, capacity.max(0) as usize) }?)
    })
}

extern "C" fn uuid(uuid: Out<[u8; 16]>, device: Ordinal) -> Status {
    with_runtime(|runtime| Ok(uuid.set(runtime.device(device)?.uuid_bytes())?))
}

extern "C" fn pci_address(text: Out<c_char>, capacity: i32, device: Ordinal) -> Status {
    with_runtime(|runtime| {
        let address = runtime.device(device)?.pci_address();
        // SAFETY: the capacity is the caller's.
        Ok(unsafe { text.set_text(&address, capacity.max(0) as usize) }?)
    })
}

extern "C" fn by_pci_address(device: Out<Ordinal>, address: Text) -> Status {
    with_runtime(|runtime| {
        let address = address.get()?;
        let found = runtime.devices.iter().position(|it| it.pci_address().eq_ignore_ascii_case(&address));
        Ok(device.set(found.ok_or(Code::InvalidValue)? as Ordinal)?)
    })
}

extern "C" fn total_memory(bytes: Out<u64>, device: Ordinal) -> Status {
    with_runtime(|runtime| Ok(bytes.set(runtime.device(device)?.total_bytes()?)?))
}

extern "C" fn memory_info(free: Out<u64>, total: Out<u64>) -> Status {
    with_runtime(|runtime| {
        let device = runtime.device(current())?;
        free.set_if_wanted(device.free_bytes()?);
        total.set_if_wanted(device.total_bytes()?);
        Ok(())
    })
}

/// Each device has one context. No modelled call takes it, so it only has to differ from the others and from null.
extern "C" fn context(context: Out<u64>) -> Status {
    with_runtime(|runtime| Ok(context.set(runtime.device(current())?.agent)?))
}

impl Runtime {
    /// The settings of the current device.
    fn settings(&mut self) -> &mut Settings {
        self.settings.entry(current()).or_insert(Settings { flags: 0, stack_bytes: 1024 })
    }
}

extern "C" fn limit(value: Out<usize>, limit: u32) -> Status {
    with_runtime(|runtime| match limit {
        STACK_LIMIT => Ok(value.set(runtime.settings().stack_bytes)?),
        _ => refuse(&format!("hipDeviceGetLimit({limit})")),
    })
}

extern "C" fn set_limit(limit: u32, value: usize) -> Status {
    with_runtime(|runtime| match limit {
        STACK_LIMIT => require(value <= MOST_STACK_BYTES).map(|()| runtime.settings().stack_bytes = value),
        _ => refuse(&format!("hipDeviceSetLimit({limit})")),
    })
}

extern "C" fn flags(flags: Out<u32>) -> Status {
    with_runtime(|runtime| Ok(flags.set(runtime.settings().flags)?))
}

extern "C" fn set_flags(flags: u32) -> Status {
    const KNOWN: u32 = 0x1f;
    with_runtime(|runtime| require(flags & !KNOWN == 0).map(|()| runtime.settings().flags = flags))
}

extern "C" fn synchronize() -> Status {
    recorded(|| wait_for(Some(current())))
}

extern "C" fn reset() -> Status {
    recorded(|| {
        // A reset is also the way to recover from work that has failed.
        let _ = wait_for(Some(current()));
        let mut runtime = Runtime::lock()?;
        runtime.queue.forget(current() as u64);
        runtime.streams.retain(|_, stream| stream.context != current() as u64);
        runtime.peers.retain(|(device, _)| *device != current());
        let doomed: Vec<_> = runtime
            .allocations
            .values()
            .filter(|it| it.device == current() && !it.kind.is_of_module())
            .copied()
            .collect();
        drop(runtime);
        doomed.into_iter().try_for_each(|allocation| memory::release(allocation.start, &[allocation.kind]))
    })
}
