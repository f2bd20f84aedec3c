//! Launching kernels, which the PTX interpreter runs on their streams.

use std::ops::Range;

use rankle_device_model::ffi::{In, export};
use rankle_ptx::{Launch, Shape};

use crate::driver::Driver;
use crate::module::{self, Handle, MOST_THREADS, refuse_code};
use crate::objects::{LEGACY, PER_THREAD, StreamHandle};
use crate::status::{Code, Status, require};

export! {
    launch::<LEGACY> as cuLaunchKernel,
    launch::<PER_THREAD> as cuLaunchKernel_ptsz,
    launch_configured::<LEGACY> as cuLaunchKernelEx,
    launch_configured::<PER_THREAD> as cuLaunchKernelEx_ptsz,
}

const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MOST_THREADS_IN_Z: u32 = 64;

/// The keys of the list `extra`.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// The start of `CUlaunchConfig`. Its attributes follow, and matter only to instructions that the interpreter lacks.
#[derive(Clone, Copy)]
#[repr(C)]
struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    stream: StreamHandle,
}

type Pointers = *const *const u8;

extern "C" fn launch<const DEFAULT: usize>(
    function: Handle,
    blocks_x: u32,
    blocks_y: u32,
    blocks_z: u32,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    dynamic_shared: u32,
    stream: StreamHandle,
    parameters: Pointers,
    extra: Pointers,
) -> Status {
    let (grid, block) = ([blocks_x, blocks_y, blocks_z], [threads_x, threads_y, threads_z]);
    start(function, Shape { grid, block, dynamic_shared }, stream.or(DEFAULT), parameters, extra)
}

extern "C" fn launch_configured<const DEFAULT: usize>(
    configuration: In<Configuration>,
    function: Handle,
    parameters: Pointers,
    extra: Pointers,
) -> Status {
    let Configuration { grid, block, dynamic_shared, stream } = configuration.get()?;
    start(function, Shape { grid, block, dynamic_shared }, stream.or(DEFAULT), parameters, extra)
}

fn start(
    function: Handle,
    shape: Shape,
    stream: StreamHandle,
    parameters: Pointers,
    extra: Pointers,
) -> Status {
    let (function, program) = module::kernel(function)?;
    let threads = shape.block.iter().fold(1, |threads: u32, &size| threads.saturating_mul(size));
    require((1..=MOST_THREADS).contains(&threads) && shape.block[2] <= MOST_THREADS_IN_Z)?;
    require(shape.grid.iter().zip(MOST_BLOCKS).all(|(size, most)| (1..=most).contains(size)))?;
    require(
        shape.dynamic_shared <= function.most_dynamic_shared && (parameters.is_null() || extra.is_null()),
    )?;

    // The last holder of a program locks the driver. That must not be a task which the locked driver refuses.
    let launch = Launch::new(program.clone(), &function.symbol, shape)
        .map_err(|fault| refuse_code(&function.symbol, fault))?;
    // SAFETY: the caller vouches for its kernel's parameters.
    let bytes = unsafe {
        if extra.is_null() { gather(parameters, launch.parameter_places()) } else { packed(extra) }
    }?;
    let mut driver = Driver::lock()?;
    if driver.stream(stream)?.context != function.context {
        return Err(Code::INVALID_HANDLE);
    }
    let seed = driver.ledger().config().warp_seed;
    crate::stream::launch(driver, stream, Box::new(launch.start(&bytes, seed)))
}

/// Copies each parameter to its place.
unsafe fn gather(parameters: Pointers, places: &[Range<usize>]) -> Status<Vec<u8>> {
    require(places.is_empty() || !parameters.is_null())?;
    let mut bytes = vec![0; places.last().map_or(0, |last| last.end)];
    for (index, place) in places.iter().enumerate() {
        // SAFETY: the list has a pointer to each parameter.
        bytes[place.clone()]
            .copy_from_slice(unsafe { std::slice::from_raw_parts(*parameters.add(index), place.len()) });
    }
    Ok(bytes)
}

/// Copies the buffer in which the caller has laid out all parameters.
unsafe fn packed(mut extra: Pointers) -> Status<Vec<u8>> {
    let (mut start, mut bytes) = (None, None);
    // SAFETY: the list has pairs of a key and a value, up to `END`.
    unsafe {
        while *extra as usize != END {
            match *extra as usize {
                BUFFER_POINTER => start = Some(*extra.add(1)),
                BUFFER_SIZE => bytes = Some(*(*extra.add(1)).cast::<usize>()),
                _ => return Err(Code::INVALID_VALUE),
            }
            extra = extra.add(2);
        }
        let (start, bytes) = start.zip(bytes).ok_or(Code::INVALID_VALUE)?;
        Ok(std::slice::from_raw_parts(start, bytes).to_vec())
    }
}
