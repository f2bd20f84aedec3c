//! Launching kernels, which programs know by the addresses of their stand-ins on the host.

use std::cell::RefCell;

use rankle_device_model::ffi::{In, Out, export};

use crate::device::in_context;
use crate::driver::driver;
use crate::handles::Stream;
use crate::registration;
use crate::status::{Code, Status, remembered};

export! {
    launch::<false> as cudaLaunchKernel __cudaLaunchKernel,
    launch::<true> as cudaLaunchKernel_ptsz __cudaLaunchKernel_ptsz,
    launch_configured::<false> as cudaLaunchKernelExC,
    launch_configured::<true> as cudaLaunchKernelExC_ptsz,
    push_configuration as __cudaPushCallConfiguration,
    pop_configuration as __cudaPopCallConfiguration,
    get_kernel as cudaGetKernel __cudaGetKernel,
    get_function as cudaGetFuncBySymbol,
    attributes as cudaFuncGetAttributes,
    set_attribute as cudaFuncSetAttribute,
    set_cache_preference as cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig,
    occupancy as cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
}

const MOST_THREADS: u64 = 1024;

/// `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Sizes([u32; 3]);

/// The start of `cudaLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Configuration {
    grid: Sizes,
    block: Sizes,
    dynamic_shared: usize,
    stream: Stream,
}

/// The part of `cudaFuncAttributes` that CUDA 11 and 12 share. The rest is about clusters.
#[repr(C, packed(4))]
struct Attributes {
    sizes: [usize; 3],
    others: [i32; 7],
}

thread_local! {
    /// What `<<<...>>>` has said. Computing a kernel's arguments can launch another.
    static PUSHED: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) };
}

/// The driver's handle for the kernel, in the current context.
fn function(on_host: usize) -> Status<usize> {
    let ((module, name), mut function) = (registration::find(on_host, Code::InvalidDeviceFunction)?, 0_usize);
    driver!(cuModuleGetFunction(&raw mut function, module, name)).map(|()| function)
}

extern "C" fn launch<const PER_THREAD: bool>(
    on_host: usize,
    Sizes(grid): Sizes,
    Sizes(block): Sizes,
    parameters: usize,
    dynamic_shared: usize,
    stream: Stream,
) -> Status {
    in_context(|| {
        let threads = block.iter().fold(1, |threads: u64, &size| threads.saturating_mul(size.into()));
        if grid.contains(&0) || !(1..=MOST_THREADS).contains(&threads) {
            return Err(Code::InvalidConfiguration);
        }
        let (function, [gx, gy, gz], [bx, by, bz]) = (function(on_host)?, grid, block);
        let shared = u32::try_from(dynamic_shared).map_err(|_| Code::InvalidValue)?;
        if PER_THREAD {
            driver!(cuLaunchKernel_ptsz(
                function, gx, gy, gz, bx, by, bz, shared, stream, parameters, 0_usize
            ))
        } else {
            driver!(cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, 0_usize))
        }
    })
}

extern "C" fn launch_configured<const PER_THREAD: bool>(
    configuration: In<Configuration>,
    on_host: usize,
    parameters: usize,
) -> Status {
    remembered(|| {
        let Configuration { grid, block, dynamic_shared, stream } = configuration.get()?;
        launch::<PER_THREAD>(on_host, grid, block, parameters, dynamic_shared, stream)
    })
}

extern "C" fn push_configuration(grid: Sizes, block: Sizes, dynamic_shared: usize, stream: Stream) -> Status {
    // An exit handler may launch a kernel after this thread's variables are gone.
    let pushed = PUSHED
        .try_with(|pushed| pushed.borrow_mut().push(Configuration { grid, block, dynamic_shared, stream }));
    pushed.map_err(|_| Code::InitializationError)
}

extern "C" fn pop_configuration(
    grid: Out<Sizes>,
    block: Out<Sizes>,
    shared: Out<usize>,
    stream: Out<Stream>,
) -> Status {
    remembered(|| {
        let pushed = PUSHED.try_with(|pushed| pushed.borrow_mut().pop()).ok().flatten();
        let pushed = pushed.ok_or(Code::MissingConfiguration)?;
        grid.set(pushed.grid)?;
        block.set(pushed.block)?;
        shared.set(pushed.dynamic_shared)?;
        Ok(stream.set(pushed.stream)?)
    })
}

/// A `cudaKernel_t` belongs to no context, so the stand-in's address serves as one.
extern "C" fn get_kernel(kernel: Out<usize>, on_host: usize) -> Status {
    remembered(|| Ok(kernel.set(on_host)?))
}

extern "C" fn get_function(result: Out<usize>, on_host: usize) -> Status {
    in_context(|| Ok(result.set(function(on_host)?)?))
}

extern "C" fn attributes(result: Out<Attributes>, on_host: usize) -> Status {
    in_context(|| {
        let (function, mut values) = (function(on_host)?, [0_i32; 10]);
        for (attribute, value) in (0_i32..).zip(&mut values) {
            driver!(cuFuncGetAttribute(&raw mut *value, attribute, function))?;
        }
        let sizes = [1, 2, 3].map(|attribute| values[attribute] as usize);
        Ok(result
            .set(Attributes { sizes, others: [0, 4, 5, 6, 7, 8, 9].map(|attribute| values[attribute]) })?)
    })
}

extern "C" fn set_attribute(on_host: usize, attribute: i32, value: i32) -> Status {
    in_context(|| {
        function(on_host).and_then(|function| driver!(cuFuncSetAttribute(function, attribute, value)))
    })
}

extern "C" fn occupancy(blocks: *mut i32, on_host: usize, threads: i32, dynamic_shared: usize) -> Status {
    in_context(|| {
        let function = function(on_host)?;
        driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared))
    })
}

extern "C" fn set_cache_preference(on_host: usize) -> Status {
    in_context(|| function(on_host).map(drop))
}
