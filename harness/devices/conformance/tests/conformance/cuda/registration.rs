//! Kernels and variables that a program registers with the runtime, as the code from `nvcc` does.

use std::ptr::null;

use super::read;
use super::runtime::RUNTIME;
use crate::{get, ok, status};

const KERNEL: &str = "
.extern .global .u32 factor;
.visible .entry scale(.param .u8 offset, .param .u64 data)
{
    .reg .b32 value, times; .reg .b64 place;
    ld.param.u8 value, [offset]; ld.param.u64 place, [data]; ld.global.u32 times, [factor];
    mad.lo.u32 value, %tid.y, times, value;
    mad.wide.u32 place, %tid.y, 1, place;
    st.u8 [place], value;
}";
const VARIABLE: &str = "
.visible .global .u32 factor = 3;
";

/// `__fatBinC_Wrapper_t` of version 2, which the device linker writes.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    linked_image: *const u64,
    modules: *const *const u64,
}

/// `dim3`.
#[repr(C)]
struct Sizes([u32; 3]);

/// A container with one entry of plain PTX for `sm_90`.
fn fat_binary(text: &str) -> Vec<u64> {
    let mut text = text.as_bytes().to_vec();
    text.resize((text.len() + 1).next_multiple_of(8), 0);
    let container = [0x0010_0001_BA55_ED50, 64 + text.len() as u64];
    let entry = [64 << 32 | 1, text.len() as u64, 0, 90 << 32, 0, 0, 0, 0];
    container
        .into_iter()
        .chain(entry)
        .chain(text.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)))
        .collect()
}

pub fn a_registered_kernel_runs_with_its_variables() {
    const INVALID_CONFIGURATION: i32 = 9;
    const INVALID_DEVICE_FUNCTION: i32 = 98;
    const ILLEGAL_ADDRESS: i32 = 700;

    let [linked_image, first, second] = ["", KERNEL, VARIABLE].map(fat_binary);
    let modules = [first.as_ptr(), second.as_ptr(), null()];
    let wrapper = Wrapper {
        magic: 0x4662_43B1,
        version: 2,
        linked_image: linked_image.as_ptr(),
        modules: modules.as_ptr(),
    };
    // SAFETY: the function has this type.
    let register: extern "C" fn(&Wrapper) -> usize =
        unsafe { std::mem::transmute(RUNTIME.address("__cudaRegisterFatBinary")) };
    let handle = register(&wrapper);
    // Any addresses can stand for them on the host.
    let on_host = [0_u32; 3];
    let [kernel, variable, unknown] = on_host.each_ref();
    let (scale, factor) = (c"scale".as_ptr(), c"factor".as_ptr());
    status!(RUNTIME.__cudaRegisterFunction(handle, kernel, scale, scale));
    status!(RUNTIME.__cudaRegisterVar(handle, variable, factor, factor));
    status!(RUNTIME.__cudaRegisterFatBinaryEnd(handle));

    let occupancy = |threads: i32, shared: usize| get!(i32: RUNTIME.cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, threads, shared));
    assert_eq!(
        [occupancy(1, 0), occupancy(200, 0), occupancy(32, 48 << 10), occupancy(1025, 0)],
        [32, 9, 4, 0]
    );

    let (offset, data) = (100_u8, get!(usize: RUNTIME.cudaMalloc(4usize)));
    let parameters = [(&raw const offset).addr(), (&raw const data).addr()];
    let launch = |kernel: &u32, threads: u32| {
        status!(RUNTIME.cudaLaunchKernel(
            kernel,
            Sizes([1; 3]),
            Sizes([1, threads, 1]),
            &parameters,
            0usize,
            0usize
        ))
    };
    assert_eq!((launch(kernel, 4), read(data, 4)), (0, vec![100, 103, 106, 109]));
    ok!(RUNTIME.cudaMemcpyToSymbol(variable, &10_u32, 4usize, 0usize, 1i32));
    assert_eq!((launch(kernel, 3), read(data, 4)), (0, vec![100, 110, 120, 109]));

    assert_eq!((launch(unknown, 4), launch(kernel, 1025)), (INVALID_DEVICE_FUNCTION, INVALID_CONFIGURATION));
    assert_eq!((launch(kernel, 5), status!(RUNTIME.cudaDeviceSynchronize())), (0, ILLEGAL_ADDRESS));
    status!(RUNTIME.__cudaUnregisterFatBinary(handle));
}
