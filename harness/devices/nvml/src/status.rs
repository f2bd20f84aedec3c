//! `nvmlReturn_t`.

use std::ffi::c_char;

use rankle_device_model::Error;
use rankle_device_model::ffi::{codes, complain, export, note_unsupported};

export!(error_string as nvmlErrorString);

codes! {
    null: INVALID_ARGUMENT;
    UNINITIALIZED = 1, "Uninitialized";
    INVALID_ARGUMENT = 2, "Invalid Argument";
    NOT_SUPPORTED = 3, "Not Supported";
    NOT_FOUND = 6, "Not Found";
    INSUFFICIENT_SIZE = 7, "Insufficient Size";
    DRIVER_NOT_LOADED = 9, "Driver Not Loaded";
    VERSION_MISMATCH = 25, "Argument version mismatch";
    UNKNOWN = 999, "Unknown Error";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        if matches!(error, Error::NoSuchDevice(_)) {
            return Self::INVALID_ARGUMENT;
        }
        complain(&error);
        Self::UNKNOWN
    }
}

/// The answer to a call, or to a form of it, that is not modelled.
pub fn refuse<T>(call: &str) -> Status<T> {
    note_unsupported(call);
    Err(Code::NOT_SUPPORTED)
}

/// The first field of a versioned struct holds its size and, in the top byte, its version.
pub fn check_version<T>(field: u32, version: u32) -> Status {
    if field == version << 24 | size_of::<T>() as u32 { Ok(()) } else { Err(Code::VERSION_MISMATCH) }
}

extern "C" fn error_string(status: Status) -> *const c_char {
    status.err().map_or(Some(c"Success"), Code::message).unwrap_or(c"Unknown Error").as_ptr()
}
