//! `hsa_status_t`.

use std::ffi::c_char;

use rankle_device_model::Error;
use rankle_device_model::ffi::{Out, codes, complain, export, note_unsupported};

export!(describe as hsa_status_string);

codes! {
    null: INVALID_ARGUMENT;
    INFO_BREAK = 1, "HSA_STATUS_INFO_BREAK: a callback ended the iteration";
    INVALID_MEMORY_POOL = 40, "HSA_STATUS_ERROR_INVALID_MEMORY_POOL: no such memory pool";
    ERROR = 0x1000, "HSA_STATUS_ERROR: the call failed or is not supported";
    INVALID_ARGUMENT = 0x1001, "HSA_STATUS_ERROR_INVALID_ARGUMENT: invalid argument";
    INVALID_ALLOCATION = 0x1003, "HSA_STATUS_ERROR_INVALID_ALLOCATION: invalid allocation";
    INVALID_AGENT = 0x1004, "HSA_STATUS_ERROR_INVALID_AGENT: no such agent";
    INVALID_SIGNAL = 0x1006, "HSA_STATUS_ERROR_INVALID_SIGNAL: no such signal";
    OUT_OF_RESOURCES = 0x1008, "HSA_STATUS_ERROR_OUT_OF_RESOURCES: out of resources";
    NOT_INITIALIZED = 0x100B, "HSA_STATUS_ERROR_NOT_INITIALIZED: the runtime has not been started";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } | Error::Map(_) => Self::OUT_OF_RESOURCES,
            Error::NoSuchDevice(_) => Self::INVALID_AGENT,
            Error::InvalidRange | Error::InvalidAddress | Error::InvalidHandle | Error::StaleHandle => {
                Self::INVALID_ARGUMENT
            }
            _ => {
                complain(&error);
                Self::ERROR
            }
        }
    }
}

/// The answer to a call, or to a form of it, that is not modelled. HSA has no code of its own for that.
pub fn refuse<T>(call: &str) -> Status<T> {
    note_unsupported(call);
    Err(Code::ERROR)
}

/// Fails with `INVALID_ARGUMENT` unless the arguments are `valid`.
pub fn require(valid: bool) -> Status {
    if valid { Ok(()) } else { Err(Code::INVALID_ARGUMENT) }
}

/// Always stores a text, since callers print it without checking the status.
extern "C" fn describe(status: Status, text: Out<*const c_char>) -> Status {
    let known = status.err().map_or(Some(c"HSA_STATUS_SUCCESS: no error"), Code::message);
    text.set(known.unwrap_or(c"unrecognized status").as_ptr())?;
    require(known.is_some())
}
