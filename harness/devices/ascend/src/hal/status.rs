//! `drvError_t`.

use rankle_device_model::Error;
use rankle_device_model::ffi::{codes, complain, note_unsupported};

codes! {
    null: INVALID_VALUE;
    INVALID_DEVICE = 2, "invalid device";
    INVALID_VALUE = 3, "invalid value";
    OUT_OF_MEMORY = 6, "out of memory";
    INNER_ERROR = 7, "driver error";
    PARAMETER_ERROR = 8, "wrong parameter";
    NOT_SUPPORTED = 0xfffe, "not supported";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } | Error::Map(_) => Self::OUT_OF_MEMORY,
            Error::NoSuchDevice(_) => Self::INVALID_DEVICE,
            Error::InvalidHandle | Error::StaleHandle => Self::INVALID_VALUE,
            Error::InvalidRange | Error::InvalidAddress | Error::Occupied => Self::PARAMETER_ERROR,
            _ => {
                complain(&error);
                Self::INNER_ERROR
            }
        }
    }
}

/// The answer to a call, or to a form of it, that is not modelled.
pub fn refuse<T>(call: &str) -> Status<T> {
    note_unsupported(call);
    Err(Code::NOT_SUPPORTED)
}

pub fn require(valid: bool) -> Status {
    valid.then_some(()).ok_or(Code::INVALID_VALUE)
}
