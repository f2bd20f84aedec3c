//! The results of NCCL's and RCCL's calls.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::Call;

use crate::intercept::Passage;
use crate::observe;

/// What a call on a non-blocking communicator gives when all is well.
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
        8 => "ncclTimeout",
        _ => return None,
    };
    Some(name.into())
}

/// Records the error that `ncclCommGetAsyncError` has stored at `place`, where it returns success itself.
pub fn observe_state(passage: &Passage<'_>, place: usize) {
    /// A communicator keeps its error, and a program may go on asking for it.
    static LAST: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the call that succeeded has stored an `int` there.
    let state = unsafe { *(passage.words[place] as *const i32) };
    // Communicators lie further apart than there are codes.
    let both = passage.words[0].wrapping_add(state as usize);
    if state != 0 && state != IN_PROGRESS && LAST.swap(both, Relaxed) != both {
        observe::error(passage.rank, Call::NcclCommGetAsyncError, state);
    }
}
