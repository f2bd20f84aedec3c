//! C++ exceptions that escape from a library's C interface.
//!
//! In a C program nothing handles one, so the C++ runtime prints it and aborts where it was thrown. Rust's `main`
//! would catch it, lose its message, and abort in its own name. So we hide `main` from the search for a handler.

use std::arch::naked_asm;
use std::ffi::c_void;

/// Does `work` so that an exception ends the process as it would end a C program.
pub fn without_handlers<T>(work: impl FnOnce() -> T) -> T {
    extern "C-unwind" fn enter(closure: *mut c_void) {
        // SAFETY: it is the closure below, which outlives the call.
        unsafe { (*closure.cast::<&mut dyn FnMut()>())() }
    }
    let (mut work, mut result) = (Some(work), None);
    let mut closure: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    call_as_outermost_frame((&raw mut closure).cast(), enter);
    result.expect("the work was done")
}

/// Calls `function(argument)`. An undefined return address tells an unwinder that the stack ends here.
#[unsafe(naked)]
extern "C" fn call_as_outermost_frame(argument: *mut c_void, function: extern "C-unwind" fn(*mut c_void)) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "push rax",
        "call rsi",
        "pop rax",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined x30",
        "stp x29, x30, [sp, -16]!",
        "blr x1",
        "ldp x29, x30, [sp], 16",
        "ret",
        ".cfi_endproc",
    );
}
