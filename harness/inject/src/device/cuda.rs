//! What we ask of the CUDA driver that the rank has loaded, real or virtual.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use rankle_protocol::device::DeviceSample;

use super::nvml;
use crate::resolve;

/// Calls a function whose arguments are integers and pointers, and whose result is 0 for success.
///
/// # Safety
/// The function takes at most these arguments, and the pointers among them are what it expects.
pub unsafe fn call(function: Option<*mut c_void>, [a, b, c]: [usize; 3]) -> Option<()> {
    type Function = unsafe extern "C" fn(usize, usize, usize) -> c_int;
    // SAFETY: the caller vouches for the arguments, and a C function ignores those past its last.
    (unsafe { std::mem::transmute::<*mut c_void, Function>(function?)(a, b, c) } == 0).then_some(())
}

pub fn address<T>(place: &mut T) -> usize {
    std::ptr::from_mut(place) as usize
}

/// The free and the total memory of the current context's device.
pub fn memory() -> Option<(u64, u64)> {
    let (mut free, mut total) = (0_u64, 0_u64);
    // SAFETY: it stores two `size_t`s.
    unsafe { call(resolve::next("cuMemGetInfo_v2"), [address(&mut free), address(&mut total), 0]) }?;
    Some((free, total))
}

/// Takes memory that is never given back.
pub fn occupy(bytes: u64) -> Option<()> {
    // SAFETY: it stores one device pointer.
    unsafe { call(resolve::next("cuMemAlloc_v2"), [address(&mut 0_u64), bytes as usize, 0]) }
}

/// The number of the current context's device.
pub fn current_device() -> Option<u32> {
    let mut number = 0_u32;
    // SAFETY: it stores one `int`.
    unsafe { call(resolve::next("cuCtxGetDevice"), [address(&mut number), 0, 0]) }.map(|()| number)
}

static ALLOCATED_ON: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

pub fn note_allocation() {
    ALLOCATED_ON.lock().unwrap_or_else(PoisonError::into_inner).extend(current_device());
}

/// The current device, and then every other on which the program has allocated.
pub fn measure_all() -> Vec<DeviceSample> {
    let (current, others) =
        (current_device(), ALLOCATED_ON.lock().unwrap_or_else(PoisonError::into_inner).clone());
    let others = others.into_iter().filter(|number| Some(*number) != current);
    measure().into_iter().chain(others.filter_map(measure_in_primary_context)).collect()
}

/// Only where the program keeps that context alive, since making one takes hundreds of MiB.
fn measure_in_primary_context(number: u32) -> Option<DeviceSample> {
    let (device, mut flags, mut active, mut context) = (number as usize, 0_u32, 0_i32, 0_usize);
    // SAFETY: each pointer is to a local of the type that the call stores, and what is pushed is popped.
    unsafe {
        call(
            resolve::next("cuDevicePrimaryCtxGetState"),
            [device, address(&mut flags), address(&mut active)],
        )?;
        if active == 0 {
            return None;
        }
        call(resolve::next("cuDevicePrimaryCtxRetain"), [address(&mut context), device, 0])?;
        let sample = call(resolve::next("cuCtxPushCurrent_v2"), [context, 0, 0]).and_then(|()| {
            let sample = measure();
            call(resolve::next("cuCtxPopCurrent_v2"), [address(&mut context), 0, 0]).and(sample)
        });
        call(resolve::next("cuDevicePrimaryCtxRelease_v2"), [device, 0, 0]).and(sample)
    }
}

/// The whole device is measured, because a buffer that only a peer keeps alive may count for no process.
fn measure() -> Option<DeviceSample> {
    let ((free, total), number) = (memory()?, current_device()?);
    let text = |function: &str| {
        let mut text = [0_u8; 256];
        // SAFETY: both functions take a buffer, its length and a device.
        unsafe { call(resolve::next(function), [address(&mut text), text.len() - 1, number as usize]) }?;
        Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
    };
    let (id, name) = (text("cuDeviceGetPCIBusId")?, text("cuDeviceGetName")?);
    let mut device = DeviceSample { number, id, name, ..DeviceSample::default() };
    nvml::add_processes(&mut device);
    Some(DeviceSample {
        used: total.saturating_sub(free).saturating_sub(device.foreign.unwrap_or(0)),
        ..device
    })
}
