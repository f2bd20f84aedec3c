//! The C edge that the virtual drivers share.
//!
//! An entry point is an ordinary `extern "C"` function that returns `Result<(), Code>`, which has
//! the ABI of an `int` that is 0 for success. Its pointer arguments are [`In`], [`Out`] and
//! [`Text`]. Only a C caller can make those, so its promise that they are valid is in their types.
//!
//! ```
//! use rankle_device_model::ffi::{Out, codes, export};
//!
//! codes! {
//!     null: INVALID_VALUE;
//!     INVALID_VALUE = 1, "invalid argument";
//! }
//!
//! export!(device_count as vendorDeviceCount);
//!
//! extern "C" fn device_count(count: Out<i32>) -> Status {
//!     Ok(count.set(2)?)
//! }
//!
//! unsafe extern "C" {
//!     fn vendorDeviceCount(count: *mut i32) -> i32;
//! }
//! # fn main() {
//! let mut count = 0;
//! assert_eq!(unsafe { (vendorDeviceCount(&mut count), count) }, (0, 2));
//! assert_eq!(unsafe { vendorDeviceCount(std::ptr::null_mut()) }, 1);
//! # }
//! ```

mod macros;
mod pointer;
mod process;

pub use pointer::{In, Null, Out, Text};
pub use process::{PerProcess, complain, note_unsupported};

pub use crate::{c_str, codes, export, unsupported};
