//! Contexts, which own a process's memory, streams and events.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::MutexGuard;

use rankle_device_model::ffi::{Out, export};

use crate::driver::Driver;
use crate::objects::{Context, ContextHandle, Ordinal};
use crate::status::{Code, Status, require};
use crate::stream::wait;

export! {
    retain_primary as cuDevicePrimaryCtxRetain,
    release_primary as cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2,
    reset_primary as cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2,
    primary_state as cuDevicePrimaryCtxGetState,
    set_primary_flags as cuDevicePrimaryCtxSetFlags_v2,
    create as cuCtxCreate_v2,
    destroy as cuCtxDestroy_v2,
    get_current as cuCtxGetCurrent,
    set_current as cuCtxSetCurrent,
    push as cuCtxPushCurrent cuCtxPushCurrent_v2,
    pop as cuCtxPopCurrent cuCtxPopCurrent_v2,
    get_device as cuCtxGetDevice,
    get_id as cuCtxGetId,
    api_version as cuCtxGetApiVersion,
    get_flags as cuCtxGetFlags,
    set_flags as cuCtxSetFlags,
    synchronize as cuCtxSynchronize,
    enable_peer as cuCtxEnablePeerAccess,
    disable_peer as cuCtxDisablePeerAccess,
}

const FLAGS_MASK: u32 = 0xff;
const API_VERSION: u32 = 3020;
const STACK_DEPTH: usize = 64;

/// A thread's contexts. It has no destructor, because exit handlers still make calls.
struct Stack {
    handles: [ContextHandle; STACK_DEPTH],
    depth: usize,
}

thread_local! {
    static STACK: RefCell<Stack> =
        const { RefCell::new(Stack { handles: [ContextHandle::NONE; STACK_DEPTH], depth: 0 }) };
}

impl Stack {
    fn top(&self) -> Option<ContextHandle> {
        self.handles[..self.depth].last().copied()
    }

    fn push(&mut self, handle: ContextHandle) -> Status {
        *self.handles.get_mut(self.depth).ok_or(Code::OUT_OF_MEMORY)? = handle;
        self.depth += 1;
        Ok(())
    }

    fn pop(&mut self) -> Option<ContextHandle> {
        self.top().inspect(|_| self.depth -= 1)
    }
}

impl Driver {
    /// The calling thread's context, which must be alive.
    pub fn current(&mut self) -> Status<ContextHandle> {
        let handle = STACK.with_borrow(Stack::top).ok_or(Code::INVALID_CONTEXT)?;
        self.context(handle).map(|_| handle)
    }

    pub fn context(&mut self, handle: ContextHandle) -> Status<&mut Context> {
        self.contexts.get_mut(&handle).ok_or(Code::CONTEXT_IS_DESTROYED)
    }

    /// The ledger's number for the current context's device.
    pub fn current_device(&mut self) -> Status<u32> {
        let ordinal = self.current_context()?.device;
        Ok(self.device(ordinal)?.identity.number)
    }

    fn current_context(&mut self) -> Status<&mut Context> {
        self.given_or_current(ContextHandle::NONE)
    }

    fn given_or_current(&mut self, handle: ContextHandle) -> Status<&mut Context> {
        let handle = if handle == ContextHandle::NONE { self.current()? } else { handle };
        self.context(handle)
    }

    fn is_primary(&self, handle: ContextHandle) -> bool {
        self.devices.iter().any(|device| device.primary == handle)
    }

    /// A primary context can be current while it is not alive.
    fn can_be_current(&self, handle: ContextHandle) -> Status {
        let known = self.contexts.contains_key(&handle) || self.is_primary(handle);
        if known { Ok(()) } else { Err(Code::INVALID_CONTEXT) }
    }

    fn open_context(&mut self, handle: ContextHandle, device: Ordinal, flags: u32) {
        let id = self.new_handle() as u64;
        let context = Context { device, id, flags, peers: BTreeSet::new(), has_synchronous_buffer: false };
        self.contexts.entry(handle).or_insert(context);
    }

    fn remove_context(&mut self, handle: ContextHandle) {
        self.queue.forget(handle.label());
        self.contexts.remove(&handle);
        for context in self.contexts.values_mut() {
            context.peers.remove(&handle);
        }
        self.streams.retain(|_, stream| stream.context != handle);
        self.events.retain(|_, event| event.context != handle);
        self.memory.release_context(handle.label());
    }
}

/// Unlocks the driver, and waits for all work of a context.
pub fn wait_for_context(driver: MutexGuard<Driver>, context: ContextHandle) -> Status {
    let fence = driver.queue.context_fence(context.label());
    wait(driver, &fence)
}

/// Destroys a context once its work is over. That is the only way to recover from a failure of that work.
fn close(driver: MutexGuard<Driver>, context: ContextHandle) -> Status {
    let _ = wait_for_context(driver, context);
    Driver::lock().map(|mut driver| driver.remove_context(context))
}

extern "C" fn retain_primary(context: Out<ContextHandle>, ordinal: Ordinal) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device(ordinal)?;
    context.set(device.primary)?;
    device.retains += 1;
    let (primary, flags) = (device.primary, device.flags);
    driver.open_context(primary, ordinal, flags);
    Ok(())
}

extern "C" fn release_primary(device: Ordinal) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device(device)?;
    device.retains = device.retains.checked_sub(1).ok_or(Code::INVALID_CONTEXT)?;
    let (primary, retains) = (device.primary, device.retains);
    if retains == 0 { close(driver, primary) } else { Ok(()) }
}

extern "C" fn reset_primary(device: Ordinal) -> Status {
    let mut driver = Driver::lock()?;
    let primary = driver.device(device)?.primary;
    close(driver, primary)
}

extern "C" fn primary_state(device: Ordinal, flags: Out<u32>, active: Out<i32>) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device(device)?;
    let (primary, initial_flags) = (device.primary, device.flags);
    let context = driver.contexts.get(&primary);
    flags.set(context.map_or(initial_flags, |context| context.flags))?;
    Ok(active.set(context.is_some().into())?)
}

extern "C" fn set_primary_flags(device: Ordinal, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    let device = driver.device(device)?;
    require(flags & !FLAGS_MASK == 0)?;
    device.flags = flags;
    let primary = device.primary;
    driver.contexts.entry(primary).and_modify(|context| context.flags = flags);
    Ok(())
}

extern "C" fn create(context: Out<ContextHandle>, flags: u32, device: Ordinal) -> Status {
    let mut driver = Driver::lock()?;
    driver.device(device)?;
    require(flags & !FLAGS_MASK == 0)?;
    let handle = ContextHandle(driver.new_handle());
    context.set(handle)?;
    STACK.with_borrow_mut(|stack| stack.push(handle))?;
    driver.open_context(handle, device, flags);
    Ok(())
}

extern "C" fn destroy(context: ContextHandle) -> Status {
    let mut driver = Driver::lock()?;
    if driver.is_primary(context) || !driver.contexts.contains_key(&context) {
        return Err(Code::INVALID_CONTEXT);
    }
    if driver.current() == Ok(context) {
        STACK.with_borrow_mut(Stack::pop);
    }
    close(driver, context)
}

extern "C" fn get_current(context: Out<ContextHandle>) -> Status {
    drop(Driver::lock()?);
    Ok(context.set(STACK.with_borrow(Stack::top).unwrap_or(ContextHandle::NONE))?)
}

extern "C" fn set_current(context: ContextHandle) -> Status {
    let driver = Driver::lock()?;
    if context == ContextHandle::NONE {
        STACK.with_borrow_mut(Stack::pop);
        return Ok(());
    }
    driver.can_be_current(context)?;
    STACK.with_borrow_mut(|stack| {
        stack.pop();
        stack.push(context)
    })
}

extern "C" fn push(context: ContextHandle) -> Status {
    let driver = Driver::lock()?;
    require(context != ContextHandle::NONE)?;
    driver.can_be_current(context)?;
    STACK.with_borrow_mut(|stack| stack.push(context))
}

extern "C" fn pop(context: Out<ContextHandle>) -> Status {
    drop(Driver::lock()?);
    context.set_if_wanted(STACK.with_borrow_mut(Stack::pop).ok_or(Code::INVALID_CONTEXT)?);
    Ok(())
}

extern "C" fn get_device(device: Out<Ordinal>) -> Status {
    Ok(device.set(Driver::lock()?.current_context()?.device)?)
}

extern "C" fn get_id(context: ContextHandle, id: Out<u64>) -> Status {
    Ok(id.set(Driver::lock()?.given_or_current(context)?.id)?)
}

extern "C" fn api_version(context: ContextHandle, version: Out<u32>) -> Status {
    Driver::lock()?.given_or_current(context).map_err(|_| Code::INVALID_CONTEXT)?;
    Ok(version.set(API_VERSION)?)
}

extern "C" fn get_flags(flags: Out<u32>) -> Status {
    Ok(flags.set(Driver::lock()?.current_context()?.flags)?)
}

extern "C" fn set_flags(flags: u32) -> Status {
    require(flags & !FLAGS_MASK == 0)?;
    Driver::lock()?.current_context()?.flags = flags;
    Ok(())
}

extern "C" fn synchronize() -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.current()?;
    wait_for_context(driver, context)
}

extern "C" fn enable_peer(peer: ContextHandle, flags: u32) -> Status {
    let mut driver = Driver::lock()?;
    require(flags == 0)?;
    let peer_device = driver.context(peer).map_err(|_| Code::INVALID_CONTEXT)?.device;
    let context = driver.current_context()?;
    if context.device == peer_device {
        return Err(Code::PEER_ACCESS_UNSUPPORTED);
    }
    if context.peers.insert(peer) { Ok(()) } else { Err(Code::PEER_ACCESS_ALREADY_ENABLED) }
}

extern "C" fn disable_peer(peer: ContextHandle) -> Status {
    let was_enabled = Driver::lock()?.current_context()?.peers.remove(&peer);
    if was_enabled { Ok(()) } else { Err(Code::PEER_ACCESS_NOT_ENABLED) }
}
