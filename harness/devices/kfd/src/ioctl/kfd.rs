//! The ioctls of `/dev/kfd`, and those of them that describe the GPUs.

use rankle_device_model::KernelDriver;

use super::{Request, events, memory, queues, refuse, sharing};
use crate::abi::{BUSY, Errno, INVALID, Result, UserArray, structs};
use crate::clock;
use crate::memory::DrmFile;
use crate::nodes::Node;
use crate::process::Process;

/// From this version on, buffers can be mapped to a GPU through DRM, which ROCr needs for virtual memory.
const VERSION: [u32; 2] = [1, 15];

structs! {
    struct ClockCounters { gpu: u64, cpu: u64, system: u64, system_hertz: u64, gpu_id: u32, _padding: u32 }

    struct GetApertures { apertures: UserArray<Apertures>, count: u32, _padding: u32 }

    /// Each range has its first and its last address.
    struct Apertures { lds: [u64; 2], scratch: [u64; 2], gpu_memory: [u64; 2], gpu_id: u32, _padding: u32 }

    struct AcquireVm { descriptor: i32, gpu_id: u32 }

    struct TileConfig { _arrays: [u64; 2], counts: [u32; 2], gpu_id: u32, layout: [u32; 3] }

    struct EnableRuntime { _debugger_map: u64, _mode: u32, capabilities: u32 }
}

pub fn answer(process: &'static Process, request: Request) -> Result {
    // Linux's own driver lacks the ioctls of legacy IPC, which is no gap in the model.
    let is_legacy_refused = process.config().kernel_driver == KernelDriver::Linux;
    match request.number() {
        0x01 => request.with(get_version),
        0x02 => request.with(|it| queues::create(process, it)),
        0x03 => request.with(|id| process.queues.destroy(process, *id)),
        0x05 => request.with(get_clock_counters),
        0x07 => request.with(|it| queues::update(process, it)),
        0x08 => request.with(|it| events::create(process, it)),
        0x09 => request.with(|id| process.events.destroy(*id)),
        0x0a => request.with(|id| process.events.set(*id)),
        0x0b => request.with(|id| process.events.reset(*id)),
        0x0c => request.with(|it| events::wait(process, it)),
        0x12 => request.with(get_tile_config),
        0x14 => request.with(|it| get_apertures(process, it)),
        0x15 => request.with(|it| acquire_vm(process, it)),
        0x16 => request.with(|it| memory::allocate(process, it)),
        0x17 => request.with(|handle| memory::free(process, *handle)),
        0x18 => request.with(|it| memory::map(process, it)),
        0x19 => request.with(|it| memory::unmap(process, it)),
        0x1c => request.with(|it| sharing::describe_dmabuf(process, it)),
        0x1d => request.with(|it| sharing::import_dmabuf(process, it)),
        0x20 => {
            request.with(|it| memory::svm(process, it, request.array_at(size_of::<memory::SvmRequest>())))
        }
        0x21 => request.with(set_xnack_mode),
        0x23 => request.with(|it| memory::available(process, it)),
        0x24 => request.with(|it| sharing::export_dmabuf(process, it)),
        0x25 => request.with(enable_runtime),
        0x80 | 0x81 if is_legacy_refused => Err(INVALID),
        0x80 => request.with(|it| sharing::import_handle(process, it)),
        0x81 => request.with(|it| sharing::export_handle(process, it)),
        // The cache policy, the backing of scratch memory and the trap handler mean nothing to the interpreter.
        0x04 | 0x11 | 0x13 => Ok(()),
        // Nor do a queue's compute units and its share of the global wave barriers.
        0x1a | 0x1e => request.with(|id| process.queues.check(*id)),
        0x1b => refuse("AMDKFD_IOC_GET_QUEUE_WAVE_STATE"),
        0x1f => refuse("AMDKFD_IOC_SMI_EVENTS"),
        0x22 => refuse("AMDKFD_IOC_CRIU_OP"),
        0x26 => refuse("AMDKFD_IOC_DBG_TRAP"),
        number => refuse(format_args!("ioctl {number:#04x} of /dev/kfd")),
    }
}

fn get_version(version: &mut [u32; 2]) -> Result {
    *version = VERSION;
    Ok(())
}

fn get_clock_counters(counters: &mut ClockCounters) -> Result {
    counters.gpu = clock::ticks();
    counters.cpu = clock::nanoseconds(libc::CLOCK_MONOTONIC_RAW);
    counters.system = clock::nanoseconds(libc::CLOCK_BOOTTIME);
    counters.system_hertz = 1_000_000_000;
    Ok(())
}

/// The GPU has no images, and so no tiles.
fn get_tile_config(config: &mut TileConfig) -> Result {
    (config.counts, config.layout) = Default::default();
    Ok(())
}

fn get_apertures(process: &Process, request: &mut GetApertures) -> Result {
    let window = |start: u64| [start, start + u64::from(u32::MAX)];
    let apertures = process.gpus.iter().map(|gpu| Apertures {
        lds: window(1 << 48),
        scratch: window(2 << 48),
        gpu_memory: [1 << 24, (1 << 47) - 1],
        gpu_id: gpu.gpu_id(),
        _padding: 0,
    });
    request.apertures.write_all(apertures.take(request.count as usize))?;
    // A count of 0 asks how many there are.
    let gpus = process.gpus.len() as u32;
    request.count = if request.count == 0 { gpus } else { request.count.min(gpus) };
    Ok(())
}

fn acquire_vm(process: &Process, request: &mut AcquireVm) -> Result {
    let wanted = process.device(request.gpu_id)?;
    let node = Node::of_descriptor(request.descriptor);
    let node =
        node.filter(|node| matches!(node, Node::Drm { device, .. } if *device == wanted)).ok_or(INVALID)?;
    let file = DrmFile::of(process, node, request.descriptor)?;
    let acquired = *process.memory().acquired_files.entry(wanted).or_insert(file);
    if acquired == file { Ok(()) } else { Err(BUSY) }
}

/// A negative mode asks for the present one. The GPU cannot retry a page fault, so XNACK stays off.
fn set_xnack_mode(mode: &mut i32) -> Result {
    if *mode > 0 {
        return Err(Errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}

fn enable_runtime(request: &mut EnableRuntime) -> Result {
    request.capabilities = 0;
    Ok(())
}
