//! Starting and stopping, and what holds for all devices.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rankle_device_model::Ledger;
use rankle_device_model::ffi::{Out, export};

use crate::status::{Code, Status, check_version};

export! {
    init as nvmlInit nvmlInit_v2 nvmlInitWithFlags,
    shutdown as nvmlShutdown,
    confidential_computing as nvmlSystemGetConfComputeSettings,
}

/// One entry for each `nvmlInit` that has not been shut down.
fn users() -> MutexGuard<'static, Vec<Ledger>> {
    static USERS: Mutex<Vec<Ledger>> = Mutex::new(Vec::new());
    USERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn ledger() -> Status<Ledger> {
    users().last().cloned().ok_or(Code::UNINITIALIZED)
}

extern "C" fn init() -> Status {
    let ledger = Ledger::from_env()?.ok_or(Code::DRIVER_NOT_LOADED)?;
    users().push(ledger);
    Ok(())
}

extern "C" fn shutdown() -> Status {
    users().pop().map(drop).ok_or(Code::UNINITIALIZED)
}

/// `nvmlSystemConfComputeSettings_v1_t`: a version, and four settings for which 0 is "off".
type ConfidentialComputing = [u32; 5];

extern "C" fn confidential_computing(settings: Out<ConfidentialComputing>) -> Status {
    ledger()?;
    let [version, ..] = settings.input().get()?;
    check_version::<ConfidentialComputing>(version, 1)?;
    Ok(settings.set([version, 0, 0, 0, 0])?)
}
