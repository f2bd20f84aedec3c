//! `CUresult`.

use std::ffi::{CStr, c_char};

use rankle_device_model::ffi::{Out, c_str, codes, complain, export, note_unsupported};
use rankle_device_model::{Error, Failure, KernelFaultKind};

export! {
    error_name as cuGetErrorName,
    error_string as cuGetErrorString,
}

macro_rules! named_codes {
    ($($name:ident = $number:literal, $message:literal;)+) => {
        codes! { null: INVALID_VALUE; $($name = $number, $message;)+ }

        fn name(code: Code) -> Option<&'static CStr> {
            match code {
                $(Code::$name => Some(const { c_str!("CUDA_ERROR_", stringify!($name)) }),)+
                _ => None,
            }
        }
    };
}

// The codes that this driver returns, and those that are worth injecting as faults.
named_codes! {
    INVALID_VALUE = 1, "invalid argument";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "initialization error";
    DEINITIALIZED = 4, "driver shutting down";
    NO_DEVICE = 100, "no CUDA-capable device is detected";
    INVALID_DEVICE = 101, "invalid device ordinal";
    INVALID_IMAGE = 200, "device kernel image is invalid";
    INVALID_CONTEXT = 201, "invalid device context";
    MAP_FAILED = 205, "mapping of buffer object failed";
    ALREADY_MAPPED = 208, "resource already mapped";
    PEER_ACCESS_UNSUPPORTED = 217, "peer access is not supported between these two devices";
    FILE_NOT_FOUND = 301, "file not found";
    OPERATING_SYSTEM = 304, "OS call failed or operation not supported on this OS";
    INVALID_HANDLE = 400, "invalid resource handle";
    NOT_FOUND = 500, "named symbol not found";
    NOT_READY = 600, "device not ready";
    ILLEGAL_ADDRESS = 700, "an illegal memory access was encountered";
    PEER_ACCESS_ALREADY_ENABLED = 704, "peer access is already enabled";
    PEER_ACCESS_NOT_ENABLED = 705, "peer access has not been enabled";
    CONTEXT_IS_DESTROYED = 709, "context is destroyed";
    ASSERT = 710, "device-side assert triggered";
    HOST_MEMORY_ALREADY_REGISTERED = 712, "part or all of the requested memory range is already mapped";
    HOST_MEMORY_NOT_REGISTERED = 713, "pointer does not correspond to a registered memory region";
    MISALIGNED_ADDRESS = 716, "misaligned address";
    LAUNCH_FAILED = 719, "unspecified launch failure";
    NOT_SUPPORTED = 801, "operation not supported";
    UNKNOWN = 999, "unknown error";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } | Error::Map(_) => Self::OUT_OF_MEMORY,
            Error::NoSuchDevice(_) => Self::INVALID_DEVICE,
            Error::InvalidRange | Error::InvalidAddress | Error::InvalidHandle => Self::INVALID_VALUE,
            Error::Occupied => Self::HOST_MEMORY_ALREADY_REGISTERED,
            Error::StaleHandle => Self::INVALID_HANDLE,
            Error::OwnHandle => Self::INVALID_CONTEXT,
            _ => {
                complain(&error);
                Self::OPERATING_SYSTEM
            }
        }
    }
}

impl From<Failure> for Code {
    fn from(failure: Failure) -> Self {
        use KernelFaultKind::{Assertion, InvalidRead, InvalidWrite, Misaligned, Trap, Unsupported};
        match failure {
            Failure::Kernel(InvalidRead | InvalidWrite) | Failure::InvalidAddress => Self::ILLEGAL_ADDRESS,
            Failure::Kernel(Misaligned) => Self::MISALIGNED_ADDRESS,
            Failure::Kernel(Assertion) => Self::ASSERT,
            Failure::Kernel(Trap) => Self::LAUNCH_FAILED,
            Failure::Kernel(Unsupported) => Self::NOT_SUPPORTED,
            Failure::Host => Self::OPERATING_SYSTEM,
        }
    }
}

/// The answer to a call, or to a form of it, that is not modelled.
pub fn refuse<T>(call: &str) -> Status<T> {
    note_unsupported(call);
    Err(Code::NOT_SUPPORTED)
}

/// Fails with `INVALID_VALUE` unless the arguments are `valid`.
pub fn require(valid: bool) -> Status {
    if valid { Ok(()) } else { Err(Code::INVALID_VALUE) }
}

extern "C" fn error_name(status: Status, text: Out<*const c_char>) -> Status {
    describe(status.err().map_or(Some(c"CUDA_SUCCESS"), name), text)
}

extern "C" fn error_string(status: Status, text: Out<*const c_char>) -> Status {
    describe(status.err().map_or(Some(c"no error"), Code::message), text)
}

/// Always stores a text, since callers print it without checking the status.
fn describe(known: Option<&'static CStr>, text: Out<*const c_char>) -> Status {
    text.set(known.unwrap_or(c"unrecognized error code").as_ptr())?;
    require(known.is_some())
}
