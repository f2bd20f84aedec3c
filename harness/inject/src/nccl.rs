//! The results of NCCL's and RCCL's calls.

/// What a call on a non-blocking communicator returns when all is well.
pub const IN_PROGRESS: i32 = 7;

/// The name that `nccl.h` gives an error.
pub fn name_of(code: i32) -> Option<String> {
    let name = match code {
        1 => "ncclUnhandledCudaError",
        2 => "ncclSystemError",
        3 => "ncclInternalError",
        4 => "ncclInvalidArgument",
        5 => "ncclInvalidUsage",
        6 => "ncclRemoteError",
        _ => return None,
    };
    Some(name.into())
}
