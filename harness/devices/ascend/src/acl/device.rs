//! Starting ACL, and opening and closing devices. A device has only its default context.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankle_device_model::ffi::{Out, Text, export};

use super::status::{Code, Status};
use super::stream::wait;
use crate::driver::Driver;

export! {
    init as aclInit,
    finalize as aclFinalize,
    count as aclrtGetDeviceCount,
    set as aclrtSetDevice,
    get as aclrtGetDevice,
    reset as aclrtResetDevice,
    reset_fully as aclrtResetDeviceForce,
    get_context as aclrtGetCurrentContext,
    set_context as aclrtSetCurrentContext,
    synchronize as aclrtSynchronizeDevice,
}

/// A device's place among the visible ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct UserId(u32);

static INITIALIZED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Option<UserId>> = const { Cell::new(None) };
}

impl Driver {
    pub fn logic_id(&self, UserId(index): UserId) -> Status<u32> {
        self.visible.get(index as usize).copied().ok_or(Code::INVALID_DEVICE)
    }

    /// The logic id of the calling thread's device.
    pub fn current(&self) -> Status<u32> {
        self.logic_id(self.if_open(CURRENT.get())?)
    }

    fn if_open(&self, device: Option<UserId>) -> Status<UserId> {
        let is_open = |device: &UserId| self.logic_id(*device).is_ok_and(|id| self.open.contains_key(&id));
        device.filter(is_open).ok_or(Code::CONTEXT_NULL)
    }
}

/// The configuration is ignored: it concerns dumping and profiling kernels, and none run here.
extern "C" fn init(_configuration: Text) -> Status {
    drop(Driver::lock()?);
    if INITIALIZED.swap(true, Relaxed) { Err(Code::REPEAT_INITIALIZE) } else { Ok(()) }
}

extern "C" fn finalize() -> Status {
    if INITIALIZED.swap(false, Relaxed) { Ok(()) } else { Err(Code::REPEAT_FINALIZE) }
}

extern "C" fn count(count: Out<u32>) -> Status {
    Ok(count.set(Driver::lock()?.visible.len() as u32)?)
}

extern "C" fn set(device: UserId) -> Status {
    let mut driver = Driver::lock()?;
    let id = driver.logic_id(device)?;
    *driver.open.entry(id).or_default() += 1;
    CURRENT.set(Some(device));
    Ok(())
}

extern "C" fn get(device: Out<UserId>) -> Status {
    Ok(device.set(Driver::lock()?.if_open(CURRENT.get())?)?)
}

extern "C" fn reset(device: UserId) -> Status {
    undo_sets(device, 1)
}

extern "C" fn reset_fully(device: UserId) -> Status {
    undo_sets(device, u64::MAX)
}

fn undo_sets(device: UserId, count: u64) -> Status {
    let mut driver = Driver::lock()?;
    let id = driver.logic_id(device)?;
    let sets = driver.open.get_mut(&id).ok_or(Code::CONTEXT_NULL)?;
    *sets = sets.saturating_sub(count);
    if *sets == 0 {
        // Closing is also the way to recover from work that has failed.
        let fence = driver.queue.context_fence(id.into());
        let _ = wait(driver, &fence);
        Driver::lock()?.close(id);
    }
    Ok(())
}

/// A context is its device's number plus one, so that it is not null.
extern "C" fn get_context(context: Out<usize>) -> Status {
    let UserId(index) = Driver::lock()?.if_open(CURRENT.get())?;
    Ok(context.set(index as usize + 1)?)
}

extern "C" fn set_context(context: usize) -> Status {
    let device = context.wrapping_sub(1).try_into().ok().map(UserId);
    CURRENT.set(Some(Driver::lock()?.if_open(device)?));
    Ok(())
}

extern "C" fn synchronize() -> Status {
    let driver = Driver::lock()?;
    let fence = driver.queue.context_fence(driver.current()?.into());
    wait(driver, &fence)
}
