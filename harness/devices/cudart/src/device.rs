//! Choosing a device, which the runtime does by making its primary context current.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankle_device_model::ffi::{Out, Text, export};

use crate::driver::{driver, forward};
use crate::status::{Code, Status, remembered};

export! {
    runtime_version as cudaRuntimeGetVersion,
    count as cudaGetDeviceCount,
    set as cudaSetDevice,
    get as cudaGetDevice,
    reset as cudaDeviceReset,
    properties as cudaGetDeviceProperties_v2,
    enable_peer as cudaDeviceEnablePeerAccess,
    disable_peer as cudaDeviceDisablePeerAccess,
}

forward! { remembered:
    cudaDriverGetVersion(version: Out<i32>) => cuDriverGetVersion(version);
    cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz
        (name: Text, function: Out<usize>, flags: u64, result: Out<i32>)
        => cuGetProcAddress_v2(name, function, CUDA_VERSION, flags, result);
    cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz
        (name: Text, function: Out<usize>, version: i32, flags: u64, result: Out<i32>)
        => cuGetProcAddress_v2(name, function, version, flags, result);
}

forward! { started:
    cudaDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32)
        => cuDeviceGetAttribute(value, attribute, device);
    cudaDeviceGetPCIBusId(text: Out<u8>, capacity: i32, device: i32)
        => cuDeviceGetPCIBusId(text, capacity, device);
    cudaDeviceGetByPCIBusId(device: Out<i32>, address: Text) => cuDeviceGetByPCIBusId(device, address);
    cudaDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) => cuDeviceCanAccessPeer(can, device, peer);
}

forward! { in_context:
    cudaDeviceSynchronize() => cuCtxSynchronize();
    cudaSetDeviceFlags(flags: u32) => cuCtxSetFlags(flags);
    cudaGetDeviceFlags(flags: Out<u32>) => cuCtxGetFlags(flags);
}

const CUDA_VERSION: i32 = 12090;

type Context = usize;

thread_local! {
    /// The device to use when the thread has no live context.
    static CHOSEN: Cell<i32> = const { Cell::new(0) };
}

/// The primary contexts that the runtime has retained, by device.
fn retained() -> MutexGuard<'static, BTreeMap<i32, Context>> {
    static RETAINED: Mutex<BTreeMap<i32, Context>> = Mutex::new(BTreeMap::new());
    RETAINED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn primary(device: i32) -> Status<Context> {
    let mut retained = retained();
    let mut context = retained.get(&device).copied().unwrap_or(0);
    if context == 0 {
        driver!(cuDevicePrimaryCtxRetain(&raw mut context, device))?;
        retained.insert(device, context);
    }
    Ok(context)
}

fn choose(device: i32) -> Status {
    let context = primary(device)?;
    driver!(cuCtxSetCurrent(context))?;
    CHOSEN.set(device);
    Ok(())
}

/// The device of the thread's context, if it has a live one.
fn current() -> Option<i32> {
    let (mut context, mut device): (Context, i32) = (0, 0);
    // Ask for the context first: unlike the next call it cannot fail, and `inject` would record a failure as the
    // program's.
    driver!(cuCtxGetCurrent(&raw mut context)).ok().filter(|()| context != 0)?;
    driver!(cuCtxGetDevice(&raw mut device)).ok().map(|()| device)
}

/// Runs a call that needs the driver but no context.
pub fn started(call: impl FnOnce() -> Status) -> Status {
    remembered(|| driver!(cuInit(0u32)).and_then(|()| call()))
}

/// Runs a call in the thread's context, which is made if there is none.
pub fn in_context(call: impl FnOnce() -> Status) -> Status {
    started(|| {
        if current().is_none() {
            choose(CHOSEN.get())?;
        }
        call()
    })
}

extern "C" fn runtime_version(version: Out<i32>) -> Status {
    remembered(|| Ok(version.set(CUDA_VERSION)?))
}

extern "C" fn count(count: Out<i32>) -> Status {
    count.set_if_wanted(0);
    started(|| driver!(cuDeviceGetCount(count)))
}

extern "C" fn set(device: i32) -> Status {
    started(|| choose(device))
}

extern "C" fn get(device: Out<i32>) -> Status {
    started(|| Ok(device.set(current().unwrap_or(CHOSEN.get()))?))
}

extern "C" fn reset() -> Status {
    started(|| {
        let device = current().unwrap_or(CHOSEN.get());
        CHOSEN.set(device);
        driver!(cuDevicePrimaryCtxReset_v2(device))?;
        retained().remove(&device).map_or(Ok(()), |_| driver!(cuDevicePrimaryCtxRelease_v2(device)))
    })
}

/// `cudaDeviceProp`. Fields that the driver has no attribute for stay zero.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    uuid: [u8; 16],
    windows_only: [u8; 16],
    total_memory: u64,
    words: [i32; 184],
}

/// The offset of a field in `cudaDeviceProp`, and the attribute that fills it, or the lower half of a `size_t`.
const PROPERTIES: &[(usize, i32)] = &[
    (296, 8),   // sharedMemPerBlock
    (304, 12),  // regsPerBlock
    (308, 10),  // warpSize
    (320, 1),   // maxThreadsPerBlock
    (324, 2),   // maxThreadsDim[0]
    (328, 3),   // maxThreadsDim[1]
    (332, 4),   // maxThreadsDim[2]
    (336, 5),   // maxGridSize[0]
    (340, 6),   // maxGridSize[1]
    (344, 7),   // maxGridSize[2]
    (352, 9),   // totalConstMem
    (360, 75),  // major
    (364, 76),  // minor
    (384, 15),  // deviceOverlap
    (388, 16),  // multiProcessorCount
    (400, 19),  // canMapHostMemory
    (576, 31),  // concurrentKernels
    (584, 33),  // pciBusID
    (592, 50),  // pciDomainID
    (604, 41),  // unifiedAddressing
    (624, 39),  // maxThreadsPerMultiProcessor
    (640, 81),  // sharedMemPerMultiprocessor
    (648, 82),  // regsPerMultiprocessor
    (652, 83),  // managedMemory
    (676, 89),  // concurrentManagedAccess
    (684, 91),  // canUseHostPointerForRegisteredMem
    (696, 97),  // sharedMemPerBlockOptin
    (712, 106), // maxBlocksPerMultiProcessor
    (720, 111), // reservedSharedMemPerBlock
    (728, 99),  // hostRegisterSupported
    (744, 115), // memoryPoolsSupported
    (768, 125), // ipcEventSupported
];

const _: () = assert!(size_of::<Properties>() == 1032);

extern "C" fn properties(result: Out<Properties>, device: i32) -> Status {
    started(|| {
        let mut all =
            Properties { name: [0; _], uuid: [0; _], windows_only: [0; _], total_memory: 0, words: [0; _] };
        driver!(cuDeviceGetName(&raw mut all.name, all.name.len() as i32, device))?;
        driver!(cuDeviceGetUuid(&raw mut all.uuid, device))?;
        driver!(cuDeviceTotalMem_v2(&raw mut all.total_memory, device))?;
        for &(offset, attribute) in PROPERTIES {
            let index = (offset - std::mem::offset_of!(Properties, words)) / size_of::<i32>();
            driver!(cuDeviceGetAttribute(&raw mut all.words[index], attribute, device))?;
        }
        Ok(result.set(all)?)
    })
}

extern "C" fn enable_peer(peer: i32, flags: u32) -> Status {
    in_context(|| {
        if current() == Some(peer) {
            return Err(Code::InvalidDevice);
        }
        let peer = primary(peer)?;
        driver!(cuCtxEnablePeerAccess(peer, flags))
    })
}

extern "C" fn disable_peer(peer: i32) -> Status {
    in_context(|| {
        let peer = primary(peer)?;
        driver!(cuCtxDisablePeerAccess(peer))
    })
}
