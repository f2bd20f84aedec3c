//! The program's functions that MPI calls from within its own calls, or HIP on a thread of its own.
//!
//! They are wrapped for two reasons. Time in a slow reduction function or callback is work, and not a hang. And a call of an
//! error handler counts as a reported error, even if the handler throws, jumps or exits so that the MPI call never
//! returns.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::Call;

use crate::rank::ThisRank;
use crate::stubs::{self, Role};
use crate::thread::{self, Errno};
use crate::{Words, mpi, observe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callback {
    /// A reduction, or what copies or deletes an attribute.
    Work,
    ErrorHandler,
    /// A function that is on one of HIP's streams.
    OnStream,
}

/// Set while an error handler is being called for an injected failure.
static IS_INJECTED: AtomicBool = AtomicBool::new(false);

/// Puts stubs in place of the functions that `call` registers, if it registers any.
pub fn wrap(call: Call, words: &mut Words) {
    let (callback, count) = match call.name() {
        "MPI_Op_create" | "MPI_Op_create_c" => (Callback::Work, 1),
        name if name.ends_with("_create_keyval") || name == "MPI_Keyval_create" => (Callback::Work, 2),
        name if name.ends_with("_create_errhandler") || name == "MPI_Errhandler_create" => {
            (Callback::ErrorHandler, 1)
        }
        _ => return,
    };
    for function in words[..count].iter_mut().filter(|function| **function != 0) {
        *function = stubs::bind(Role::Callback(callback), *function as *mut c_void) as usize;
    }
}

/// Does the same for a function that a driver's `call` puts on a stream.
pub fn wrap_for_stream(call: Call, words: &mut Words) {
    if matches!(call, Call::HipStreamAddCallback | Call::HipLaunchHostFunc) && words[1] != 0 {
        words[1] = stubs::bind(Role::Callback(Callback::OnStream), words[1] as *mut c_void) as usize;
    }
}

/// Tells the program's own error handler of an injected failure, as MPI would of a real one.
pub fn raise(communicator: usize, code: i32) {
    if !mpi::abi().is_null_communicator(communicator) && mpi::has_own_handler(communicator) {
        IS_INJECTED.store(true, Relaxed);
        // SAFETY: these are the function's two arguments.
        unsafe { mpi::call("PMPI_Comm_call_errhandler", [communicator, code as usize, 0, 0, 0]) };
        IS_INJECTED.store(false, Relaxed);
    }
}

pub fn run(callback: Callback, words: &Words, real: impl Fn(&Words) -> usize) -> usize {
    thread::with(|thread| {
        if callback == Callback::OnStream {
            return thread.in_foreground(|| real(words));
        }
        let (Some(slot), Some(rank), true) = (thread.slot.get(), ThisRank::joined(), thread.in_stack.get())
        else {
            return real(words);
        };
        // What the program raises by itself is no report of the stack's.
        let failed = slot
            .current_call(&rank.plan.interception.calls)
            .filter(|call| !call.name().ends_with("_call_errhandler"));
        if let Some(call) =
            failed.filter(|_| callback == Callback::ErrorHandler && !IS_INJECTED.swap(false, Relaxed))
        {
            let _errno = Errno::save();
            // SAFETY: a handler's second argument points to the error's code.
            observe::error(rank, call, unsafe { *(words[1] as *const i32) });
        }
        thread.in_stack.set(false);
        let result = slot.step_outside(|| real(words));
        thread.in_stack.set(true);
        result
    })
}
