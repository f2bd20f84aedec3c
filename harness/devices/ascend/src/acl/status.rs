//! `aclError`.

use std::ffi::c_char;

use rankle_device_model::ffi::{codes, complain, export, note_unsupported};
use rankle_device_model::{Error, Failure};

export!(recent_message as aclGetRecentErrMsg);

codes! {
    null: INVALID_PARAM;
    INVALID_PARAM = 100000, "invalid parameter";
    REPEAT_INITIALIZE = 100002, "initialised twice";
    REPEAT_FINALIZE = 100037, "finalised twice";
    RT_PARAM_INVALID = 107000, "invalid parameter";
    INVALID_DEVICE = 107001, "invalid device";
    CONTEXT_NULL = 107002, "no context";
    STREAM_CONTEXT = 107003, "the stream is not of this context";
    NOT_SUPPORTED = 207000, "not supported";
    MEMORY_ALLOCATION = 207001, "allocation failed";
    STREAM_TIMEOUT = 507046, "the stream was not done in time";
    EVENT_TIMEOUT = 507047, "the event did not happen in time";
    DRIVER_INTERNAL = 507899, "driver error";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } | Error::Map(_) => Self::MEMORY_ALLOCATION,
            Error::NoSuchDevice(_) => Self::INVALID_DEVICE,
            // ACL leaves it to the driver to find out what an address is.
            Error::InvalidRange | Error::InvalidAddress => Self::DRIVER_INTERNAL,
            _ => {
                complain(&error);
                Self::DRIVER_INTERNAL
            }
        }
    }
}

/// No kernel runs, so only a copy can have failed.
impl From<Failure> for Code {
    fn from(_: Failure) -> Self {
        Self::DRIVER_INTERNAL
    }
}

/// The answer to a call, or to a form of it, that is not modelled.
pub fn refuse<T>(call: &str) -> Status<T> {
    note_unsupported(call);
    Err(Code::NOT_SUPPORTED)
}

pub fn require(valid: bool) -> Status {
    valid.then_some(()).ok_or(Code::INVALID_PARAM)
}

/// Always returns null, for no message. The real texts are CANN's own diagnoses, which cases must not get from us.
extern "C" fn recent_message() -> *const c_char {
    std::ptr::null()
}
