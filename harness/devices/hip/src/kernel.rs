//! What `hipcc` makes a program call when it is loaded, and before a launch.
//!
//! A library that holds kernels may never launch one. So these calls are ignored, and it is the
//! launch that is refused.

use rankle_device_model::ffi::export;

use crate::status::Status;

export! {
    register_code as __hipRegisterFatBinary,
    ignore as __hipUnregisterFatBinary __hipRegisterFunction __hipRegisterVar,
    ignore as __hipRegisterSurface __hipRegisterTexture,
    ignore as __hipPushCallConfiguration __hipPopCallConfiguration,
}

/// The handle is only ever passed back to us.
extern "C" fn register_code(code: usize) -> usize {
    code
}

extern "C" fn ignore() -> Status {
    Ok(())
}
