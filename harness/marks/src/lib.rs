//! Lets a program under rankle end a round and report wrong data. Outside rankle both functions do nothing.
//!
//! ```
//! # fn sum_over_ranks(value: u32) -> u32 { 2 * value }
//! for round in 0..100 {
//!     let sum = sum_over_ranks(round);
//!     if sum != 2 * round {
//!         rankle_marks::wrong_data(format_args!("the sum of round {round} is {sum}"));
//!     }
//!     rankle_marks::end_round();
//! }
//! ```

#![warn(missing_docs)]

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::ptr::NonNull;

/// The text of `rankle.h`, which has the same two functions for C and C++.
pub const C_HEADER: &str = include_str!("../include/rankle.h");

/// Ends a round: a piece of work after which the program should hold no more than after the one before.
///
/// rankle looks for leaks from round to round, and takes each round for progress.
pub fn end_round() {
    if let Some(function) = preloaded(c"rankle_end_round") {
        // SAFETY: rankle exports the name with this signature.
        unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn()>(function)() }
    }
}

/// Reports wrong data, which makes the job's outcome `corruption`. The program goes on.
pub fn wrong_data(description: impl Display) {
    if let Some(function) = preloaded(c"rankle_wrong_data") {
        let text = description.to_string().replace('\0', " ") + "\0";
        // SAFETY: rankle exports the name with this signature, and `text` is a C string.
        unsafe {
            std::mem::transmute::<NonNull<c_void>, extern "C" fn(*const c_char)>(function)(
                text.as_ptr().cast(),
            );
        }
    }
}

/// The function called `name` in the library that rankle preloads.
#[cfg(target_os = "linux")]
fn preloaded(name: &CStr) -> Option<NonNull<c_void>> {
    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    // SAFETY: a null handle searches the whole process, and `name` is a C string.
    NonNull::new(unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) })
}

#[cfg(not(target_os = "linux"))]
fn preloaded(_name: &CStr) -> Option<NonNull<c_void>> {
    None
}
