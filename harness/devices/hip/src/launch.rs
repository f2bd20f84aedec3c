//! Launching kernels, which the gfx90a interpreter runs on their streams.

use std::cell::RefCell;

use rankle_device_model::Failure;
use rankle_device_model::ffi::{Out, export};

use crate::dispatch::{self, Arguments, Pointers, Shape};
use crate::function::Function;
use crate::objects::Ordinal;
use crate::properties::MOST_WORK_ITEMS;
use crate::runtime::Runtime;
use crate::status::{Code, Status, recorded, require};
use crate::stream::{NULL, PER_THREAD, with_stream};
use crate::{event, module, registration};

export! {
    launch::<NULL> as hipLaunchKernel,
    launch::<PER_THREAD> as hipLaunchKernel_spt,
    launch_between_events as hipExtLaunchKernel,
    launch_of_module as hipModuleLaunchKernel,
    launch_work_items as hipExtModuleLaunchKernel hipHccModuleLaunchKernel,
    // `hip_ext.h` of HIP 5 declares it for C++.
    launch_work_items as _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
    push_configuration as __hipPushCallConfiguration,
    pop_configuration as __hipPopCallConfiguration,
}

/// `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Sizes([u32; 3]);

/// What `<<<...>>>` says.
#[derive(Clone, Copy)]
struct Configuration {
    grid: Sizes,
    workgroup: Sizes,
    dynamic_shared: usize,
    stream: usize,
}

thread_local! {
    /// Computing a kernel's arguments can launch another.
    static PUSHED: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) };
}

/// How a call names its kernel.
#[derive(Clone, Copy)]
enum Handle {
    OnHost(usize),
    InModule(usize),
}

/// The events to record before and after a kernel. Each may be null.
type Events = [usize; 2];

impl Configuration {
    /// The shape of a launch whose grid counts workgroups, or else work-items.
    fn shape(&self, counts_workgroups: bool, function: &Function) -> Status<Shape> {
        let (Sizes(mut grid), Sizes(workgroup)) = (self.grid, self.workgroup);
        let work_items = workgroup.into_iter().fold(1, u32::saturating_mul);
        if grid.contains(&0) || !(1..=MOST_WORK_ITEMS).contains(&work_items) {
            return Err(Code::InvalidConfiguration);
        }
        for (size, factor) in grid.iter_mut().zip(workgroup).filter(|_| counts_workgroups) {
            *size = size.checked_mul(factor).ok_or(Code::InvalidConfiguration)?;
        }
        require(self.dynamic_shared <= function.most_dynamic_shared() as usize)?;
        if work_items > function.kernel.most_work_items {
            return Err(Code::LaunchFailure);
        }
        Ok(Shape {
            grid,
            workgroup: workgroup.map(|size| size as u16),
            dynamic_shared: self.dynamic_shared as u32,
        })
    }
}

fn start(
    kernel: Handle,
    configuration: Configuration,
    counts_workgroups: bool,
    arguments: Arguments,
    events: Events,
) -> Status {
    with_stream(configuration.stream, NULL, |queue, stream| {
        queue.check(stream.context)?;
        let function = match kernel {
            Handle::OnHost(address) => registration::function(address, stream.context as Ordinal),
            Handle::InModule(handle) => module::function(handle),
        }?;
        let shape = configuration.shape(counts_workgroups, &function)?;
        let seed = Runtime::lock()?.ledger.config().warp_seed;
        // SAFETY: the caller vouches for its kernel's arguments.
        let bytes = unsafe { arguments.lay_out(&function.kernel, &shape) }?;
        let task = dispatch::task(function, &shape, &bytes, seed).map_err(|fault| {
            module::note_fault(&fault);
            Failure::Kernel(fault.kind)
        })?;
        let record =
            |event| if event == 0 { Ok(()) } else { event::record::<NULL>(event, configuration.stream) };
        record(events[0])?;
        queue.submit(stream, queue.kernel(task));
        record(events[1])?;
        Ok(queue.overflow(stream).map_or(Ok(()), |fence| queue.wait(&fence))?)
    })
}

extern "C" fn launch<const DEFAULT: usize>(
    on_host: usize,
    grid: Sizes,
    workgroup: Sizes,
    arguments: Pointers,
    dynamic_shared: usize,
    stream: usize,
) -> Status {
    let stream = if stream == NULL { DEFAULT } else { stream };
    launch_between_events(on_host, grid, workgroup, arguments, dynamic_shared, stream, 0, 0)
}

/// Its flags only allow the kernel to start early.
extern "C" fn launch_between_events(
    on_host: usize,
    grid: Sizes,
    workgroup: Sizes,
    each: Pointers,
    dynamic_shared: usize,
    stream: usize,
    before: usize,
    after: usize,
) -> Status {
    let configuration = Configuration { grid, workgroup, dynamic_shared, stream };
    let arguments = Arguments { each, extra: std::ptr::null() };
    start(Handle::OnHost(on_host), configuration, true, arguments, [before, after])
}

extern "C" fn launch_of_module(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    workgroup_x: u32,
    workgroup_y: u32,
    workgroup_z: u32,
    dynamic_shared: u32,
    stream: usize,
    each: Pointers,
    extra: Pointers,
) -> Status {
    let (grid, workgroup) = (Sizes([grid_x, grid_y, grid_z]), Sizes([workgroup_x, workgroup_y, workgroup_z]));
    let configuration = Configuration { grid, workgroup, dynamic_shared: dynamic_shared as usize, stream };
    start(Handle::InModule(function), configuration, true, Arguments { each, extra }, [0, 0])
}

extern "C" fn launch_work_items(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    workgroup_x: u32,
    workgroup_y: u32,
    workgroup_z: u32,
    dynamic_shared: usize,
    stream: usize,
    each: Pointers,
    extra: Pointers,
    before: usize,
    after: usize,
) -> Status {
    let (grid, workgroup) = (Sizes([grid_x, grid_y, grid_z]), Sizes([workgroup_x, workgroup_y, workgroup_z]));
    let configuration = Configuration { grid, workgroup, dynamic_shared, stream };
    start(Handle::InModule(function), configuration, false, Arguments { each, extra }, [before, after])
}

extern "C" fn push_configuration(
    grid: Sizes,
    workgroup: Sizes,
    dynamic_shared: usize,
    stream: usize,
) -> Status {
    let configuration = Configuration { grid, workgroup, dynamic_shared, stream };
    // An exit handler may launch a kernel after this thread's variables are gone.
    PUSHED.try_with(|pushed| pushed.borrow_mut().push(configuration)).map_err(|_| Code::NotInitialized)
}

extern "C" fn pop_configuration(
    grid: Out<Sizes>,
    workgroup: Out<Sizes>,
    dynamic_shared: Out<usize>,
    stream: Out<usize>,
) -> Status {
    recorded(|| {
        let pushed = PUSHED.try_with(|pushed| pushed.borrow_mut().pop()).ok().flatten();
        let pushed = pushed.ok_or(Code::MissingConfiguration)?;
        grid.set(pushed.grid)?;
        workgroup.set(pushed.workgroup)?;
        dynamic_shared.set(pushed.dynamic_shared)?;
        Ok(stream.set(pushed.stream)?)
    })
}
