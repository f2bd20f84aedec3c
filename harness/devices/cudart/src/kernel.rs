//! What `nvcc` makes a library call when it is loaded.
//!
//! These calls cannot fail, and a library that holds kernels may never launch one. So they are
//! ignored, and it is the launch that is refused.

use rankle_device_model::ffi::{export, unsupported};

use crate::status::refuse;

export! {
    register_code as __cudaRegisterFatBinary,
    ignore as __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary __cudaRegisterFunction,
    ignore as __cudaRegisterVar __cudaRegisterHostVar __cudaRegisterManagedVar __cudaRegisterUnifiedTable,
}

unsupported!(refuse_with_false => bool: __cudaInitModule);

/// The handle is only ever passed back to us.
extern "C" fn register_code(code: usize) -> usize {
    code
}

extern "C" fn ignore() {}

fn refuse_with_false(call: &str) -> bool {
    refuse(call).is_ok()
}
