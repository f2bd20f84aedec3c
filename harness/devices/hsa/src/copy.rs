//! Copies and fills. The runtime is not locked while bytes move.

use rankle_device_model::ffi::{In, export};
use rankle_device_model::{KernelFault, Progress, Task, Work};

use crate::agent::Agent;
use crate::runtime::{Runtime, Signal};
use crate::status::{Code, Status, require};

export! {
    copy as hsa_memory_copy,
    copy_and_signal as hsa_amd_memory_async_copy,
    fill as hsa_amd_memory_fill,
}

extern "C" fn copy(to: usize, from: usize, bytes: usize) -> Status {
    let runtime = Runtime::lock()?;
    let (to, from) = (runtime.memory.span(to, bytes)?, runtime.memory.span(from, bytes)?);
    drop(runtime);
    // SAFETY: the caller vouches for its host memory.
    Ok(unsafe { to.copy_from(&from) }?)
}

extern "C" fn copy_and_signal(
    to: usize,
    to_agent: Agent,
    from: usize,
    from_agent: Agent,
    bytes: usize,
    dependency_count: u32,
    dependencies: In<Signal>,
    completion: Signal,
) -> Status {
    let mut runtime = Runtime::lock()?;
    runtime.device(to_agent).and(runtime.device(from_agent))?;
    runtime.signal(completion)?;
    let (to, from) = (runtime.memory.span(to, bytes)?, runtime.memory.span(from, bytes)?);
    // SAFETY: the count is the caller's.
    let dependencies = (0..dependency_count as usize).map(|index| unsafe { dependencies.at(index) }.get());
    let mut pending = Vec::new();
    for dependency in dependencies {
        if *runtime.signal(dependency?)? != 0 {
            pending.push(dependency?);
        }
    }
    let (queue, stream) = (runtime.queue, completion.stream());
    for signal in pending {
        queue.order_after(stream, &queue.stream_fence(signal.stream()));
        queue.submit(stream, Work::Task(Box::new(UntilZero(signal))));
    }
    let copy = move || {
        // SAFETY: the caller vouches for its host memory until the signal says that the copy is done.
        let outcome = unsafe { to.copy_from(&from) }.map_err(Code::from);
        drop((to, from));
        complete(completion, outcome);
        Ok(())
    };
    queue.submit(stream, Work::step(copy));
    Ok(())
}

/// A copy that has failed makes its signal negative. The program may have destroyed that meanwhile.
fn complete(signal: Signal, outcome: Status) {
    if let Ok(mut runtime) = Runtime::lock()
        && let Ok(value) = runtime.signal(signal)
    {
        *value = if outcome.is_ok() { value.wrapping_sub(1) } else { -1 };
    }
}

/// Waits until a signal is 0, or no longer exists.
struct UntilZero(Signal);

impl Task for UntilZero {
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>> {
        let value = Runtime::lock().and_then(|mut runtime| runtime.signal(self.0).copied());
        Ok(if value.unwrap_or(0) == 0 { Progress::Done } else { Progress::Waiting })
    }
}

extern "C" fn fill(start: usize, value: u32, count: usize) -> Status {
    let runtime = Runtime::lock()?;
    let bytes = count.saturating_mul(size_of::<u32>());
    let is_known = runtime.memory.find(start).is_some() || runtime.locked_around(start, bytes).is_some();
    require(start.is_multiple_of(size_of::<u32>()) && is_known)?;
    let span = runtime.memory.span(start, bytes)?;
    drop(runtime);
    // SAFETY: the span lies in memory from the runtime, or in memory that the program has locked.
    Ok(unsafe { span.fill(&value.to_ne_bytes()) }?)
}
