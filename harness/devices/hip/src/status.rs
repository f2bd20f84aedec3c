//! `hipError_t`, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use rankle_device_model::ffi::{c_str, complain, export, note_unsupported};
use rankle_device_model::{Error, Failure, KernelFaultKind};

pub use self::codes::{Code, Status};

export! {
    error_name as hipGetErrorName,
    error_string as hipGetErrorString,
    take_last_error as hipGetLastError,
    peek_at_last_error as hipPeekAtLastError,
}

macro_rules! named_codes {
    ($($name:ident = $number:literal, $message:literal;)+) => {
        #[allow(non_upper_case_globals, reason = "the vendor's names")]
        mod codes {
            rankle_device_model::ffi::codes! { null: InvalidValue; $($name = $number, $message;)+ }
        }

        fn name(code: Code) -> Option<&'static CStr> {
            match code {
                $(Code::$name => Some(const { c_str!("hipError", stringify!($name)) }),)+
                _ => None,
            }
        }
    };
}

// The codes that this runtime returns, and those that are worth injecting as faults.
named_codes! {
    InvalidValue = 1, "invalid argument";
    OutOfMemory = 2, "out of memory";
    NotInitialized = 3, "initialization error";
    InvalidConfiguration = 9, "invalid configuration argument";
    InvalidSymbol = 13, "invalid device symbol";
    InvalidDevicePointer = 17, "invalid device pointer";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy";
    MissingConfiguration = 52, "__global__ function call is not configured";
    InvalidDeviceFunction = 98, "invalid device function";
    NoDevice = 100, "no ROCm-capable device is detected";
    InvalidDevice = 101, "invalid device ordinal";
    InvalidImage = 200, "device kernel image is invalid";
    InvalidContext = 201, "invalid device context";
    MapFailed = 205, "mapping of buffer object failed";
    NoBinaryForGpu = 209, "no kernel image is available for execution on the device";
    FileNotFound = 301, "file not found";
    InvalidHandle = 400, "invalid resource handle";
    NotFound = 500, "named symbol not found";
    NotReady = 600, "device not ready";
    IllegalAddress = 700, "an illegal memory access was encountered";
    PeerAccessAlreadyEnabled = 704, "peer access is already enabled";
    PeerAccessNotEnabled = 705, "peer access has not been enabled";
    Assert = 710, "device-side assert triggered";
    HostMemoryAlreadyRegistered = 712, "part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, "pointer does not correspond to a registered memory region";
    LaunchFailure = 719, "unspecified launch failure";
    NotSupported = 801, "operation not supported";
    Unknown = 999, "unknown error";
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        if let Error::InvalidAddress = error {
            return Self::InvalidValue;
        }
        complain(&error);
        Self::Unknown
    }
}

impl From<Failure> for Code {
    fn from(failure: Failure) -> Self {
        use KernelFaultKind::{Assertion, InvalidRead, InvalidWrite, Misaligned, Trap, Unsupported};
        match failure {
            Failure::InvalidAddress | Failure::Kernel(InvalidRead | InvalidWrite | Misaligned) => {
                Self::IllegalAddress
            }
            Failure::Kernel(Assertion) => Self::Assert,
            Failure::Kernel(Trap) => Self::LaunchFailure,
            Failure::Kernel(Unsupported) => Self::NotSupported,
            Failure::Host => Self::Unknown,
        }
    }
}

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Ok(())) };
}

/// Runs the body of an entry point, and keeps its error for `hipGetLastError`. Work that is not ready is no error.
pub fn recorded(body: impl FnOnce() -> Status) -> Status {
    body().inspect_err(|&code| {
        if code != Code::NotReady {
            LAST_ERROR.set(Err(code));
        }
    })
}

/// The answer to a call, or to a form of it, that is not modelled.
pub fn refuse(call: &str) -> Status {
    note_unsupported(call);
    recorded(|| Err(Code::NotSupported))
}

/// Fails with `InvalidValue` unless the arguments are `valid`.
pub fn require(valid: bool) -> Status {
    if valid { Ok(()) } else { Err(Code::InvalidValue) }
}

extern "C" fn error_name(status: Status) -> *const c_char {
    status.err().map_or(Some(c"hipSuccess"), name).unwrap_or(c"hipErrorUnknown").as_ptr()
}

extern "C" fn error_string(status: Status) -> *const c_char {
    status.err().map_or(Some(c"no error"), Code::message).unwrap_or(c"unknown error").as_ptr()
}

extern "C" fn take_last_error() -> Status {
    LAST_ERROR.replace(Ok(()))
}

extern "C" fn peek_at_last_error() -> Status {
    LAST_ERROR.get()
}
