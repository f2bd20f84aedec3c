//! Copies and fills. The runtime is not locked while bytes move.

use rankle_device_model::ffi::{In, export};

use crate::agent::Agent;
use crate::runtime::{Runtime, Signal};
use crate::status::{Status, refuse, require};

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
    for index in 0..dependency_count as usize {
        // SAFETY: the count is the caller's.
        if *runtime.signal(unsafe { dependencies.at(index) }.get()?)? != 0 {
            return refuse("hsa_amd_memory_async_copy(after a signal that is still pending)");
        }
    }
    drop(runtime);
    copy(to, from, bytes)?;
    Runtime::lock()?.signal(completion).map(|value| *value = value.wrapping_sub(1))
}

extern "C" fn fill(start: usize, value: u32, count: usize) -> Status {
    let runtime = Runtime::lock()?;
    require(start.is_multiple_of(size_of::<u32>()) && runtime.memory.find(start).is_some())?;
    let span = runtime.memory.span(start, count.saturating_mul(size_of::<u32>()))?;
    drop(runtime);
    // SAFETY: the span lies in memory from the runtime.
    Ok(unsafe { span.fill(&value.to_ne_bytes()) }?)
}
