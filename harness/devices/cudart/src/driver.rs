//! Calling the driver.

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::status::{Code, Status};

/// A function of the driver, looked up at its first use.
pub struct Symbol {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// Looks the function up in the driver itself, not in the global scope. MPICH defines both `cudaFree` and
    /// `cuMemFree_v2` there, and does not expect one to call the other.
    pub fn address(&self) -> Status<*mut c_void> {
        if self.address.load(Relaxed).is_null() {
            // SAFETY: both names are C strings, and the library stays open.
            unsafe {
                let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
                if !driver.is_null() {
                    self.address.store(libc::dlsym(driver, self.name.as_ptr()), Relaxed);
                }
            }
        }
        Some(self.address.load(Relaxed)).filter(|address| !address.is_null()).ok_or(Code::InsufficientDriver)
    }
}

/// Calls a driver function. The arguments must have the types that `cuda.h` gives it.
macro_rules! driver {
    (@inferred $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {{
        static SYMBOL: $crate::driver::Symbol =
            $crate::driver::Symbol::new(rankle_device_model::ffi::c_str!(stringify!($name)));
        SYMBOL.address().and_then(|address| {
            // SAFETY: the arguments have the function's types, and all functions return a status.
            let function = unsafe {
                std::mem::transmute::<
                    *mut std::ffi::c_void,
                    extern "C" fn($($crate::driver::driver!(@inferred $argument)),*) -> $crate::status::Status,
                >(address)
            };
            function($($argument),*)
        })
    }};
}
pub(crate) use driver;

/// Exports runtime calls that are one driver call each, made `within` a function that prepares it.
macro_rules! forward {
    ($within:path: $($($name:ident)|+ ($($parameter:ident: $type:ty),*) => $target:ident $arguments:tt;)+) => {
        $(const _: () = {
            extern "C" fn forwarded($($parameter: $type),*) -> $crate::status::Status {
                $within(|| $crate::driver::driver!($target $arguments))
            }
            rankle_device_model::ffi::export!(forwarded as $($name)+);
        };)+
    };
}
pub(crate) use forward;

/// Like `forward!`, for calls with two names each. The second is for programs with a default stream for each thread.
macro_rules! forward_on_stream {
    ($($name:ident | $second:ident $parameters:tt => $target:ident | $second_target:ident $arguments:tt;)+) => {
        $crate::driver::forward! { $crate::device::in_context:
            $($name $parameters => $target $arguments; $second $parameters => $second_target $arguments;)+
        }
    };
}
pub(crate) use forward_on_stream;
