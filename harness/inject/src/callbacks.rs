//! The program's functions that MPI calls from within its own calls.
//!
//! A slow reduction is the program at work, and no hang. And an error handler has been told of an error, even if it
//! then throws, jumps or exits, so that the call never returns it.

use std::ffi::c_void;

use rankle_protocol::call::Call;

use crate::rank::ThisRank;
use crate::stubs::{self, Role};
use crate::thread::{self, Errno};
use crate::{Words, observe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callback {
    Reduction,
    ErrorHandler,
}

/// Puts a stub in place of the function that `call` registers, if it registers one.
pub fn wrap(call: Call, words: &mut Words) {
    let callback = match call.name() {
        "MPI_Op_create" | "MPI_Op_create_c" => Callback::Reduction,
        name if name.ends_with("_create_errhandler") || name == "MPI_Errhandler_create" => {
            Callback::ErrorHandler
        }
        _ => return,
    };
    if words[0] != 0 {
        words[0] = stubs::bind(Role::Callback(callback), words[0] as *mut c_void) as usize;
    }
}

pub fn run(callback: Callback, words: &Words, real: impl Fn(&Words) -> usize) -> usize {
    thread::with(|thread| {
        let (Some(slot), Some(rank), true) = (thread.slot.get(), ThisRank::joined(), thread.in_stack.get())
        else {
            return real(words);
        };
        // What the program raises by itself is no report of the stack's.
        let failed = slot.current_call().filter(|call| !call.name().ends_with("_call_errhandler"));
        if let Some(call) = failed.filter(|_| callback == Callback::ErrorHandler) {
            let _errno = Errno::save();
            // SAFETY: a handler's second argument points to the error's code.
            observe::error(rank, call, unsafe { *(words[1] as *const i32) });
        }
        thread.in_stack.set(false);
        let result = slot.call_back(|| real(words));
        thread.in_stack.set(true);
        result
    })
}
