//! The calls whose arguments or answers changed in CUDA 12.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use rankle_device_model::ffi::{Out, export};

export! {
    runtime_version as cudaRuntimeGetVersion,
    entry_point as cudaGetDriverEntryPoint cudaGetDriverEntryPoint_ptsz,
    properties as cudaGetDeviceProperties,
    function_attributes as cudaFuncGetAttributes,
}

const CUDA_VERSION: i32 = 11080;
const INVALID_VALUE: i32 = 1;

#[unsafe(naked)]
unsafe extern "C" fn newer_entry_point(_: *const c_char, _: *mut c_void, _: i32, _: u64, _: *mut i32) -> i32 {
    jump_to!(cudaGetDriverEntryPointByVersion)
}

#[unsafe(naked)]
unsafe extern "C" fn newer_properties(properties: *mut [u64; 1032 / 8], device: i32) -> i32 {
    jump_to!(cudaGetDeviceProperties_v2)
}

#[unsafe(naked)]
unsafe extern "C" fn newer_function_attributes(attributes: *mut [u64; 144 / 8], function: usize) -> i32 {
    jump_to!(cudaFuncGetAttributes)
}

extern "C" fn runtime_version(version: Out<i32>) -> i32 {
    version.set(CUDA_VERSION).map_or(INVALID_VALUE, |()| 0)
}

/// CUDA 12 added the last argument.
unsafe extern "C" fn entry_point(name: *const c_char, function: *mut c_void, flags: u64) -> i32 {
    // SAFETY: the pointers are the caller's, and the last is optional.
    unsafe { newer_entry_point(name, function, CUDA_VERSION, flags, null_mut()) }
}

extern "C" fn properties(properties: Out<[u64; 728 / 8]>, device: i32) -> i32 {
    // SAFETY: the buffer has the size of CUDA 12's `cudaDeviceProp`.
    first_fields(properties, |newer| unsafe { newer_properties(newer, device) })
}

extern "C" fn function_attributes(attributes: Out<[u64; 56 / 8]>, function: usize) -> i32 {
    // SAFETY: the buffer has the size of CUDA 12's `cudaFuncAttributes`.
    first_fields(attributes, |newer| unsafe { newer_function_attributes(newer, function) })
}

/// Answers with the beginning of a struct to which CUDA 12 has added fields.
fn first_fields<const OLDER: usize, const NEWER: usize>(
    older: Out<[u64; OLDER]>,
    fill: impl FnOnce(&mut [u64; NEWER]) -> i32,
) -> i32 {
    let mut newer = [0; NEWER];
    match fill(&mut newer) {
        0 => older.set(std::array::from_fn(|index| newer[index])).map_or(INVALID_VALUE, |()| 0),
        error => error,
    }
}
