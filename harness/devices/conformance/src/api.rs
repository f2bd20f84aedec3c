//! Calling a driver by name, as programs do.

use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;

use libloading::Library;

/// A library, which is loaded at its first call.
pub struct Api {
    soname: &'static str,
    library: OnceLock<Library>,
}

impl Api {
    pub const fn new(soname: &'static str) -> Self {
        Self { soname, library: OnceLock::new() }
    }

    pub fn is_installed(&self) -> bool {
        // SAFETY: a driver is made to be loaded.
        unsafe { Library::new(self.soname) }.map(|library| self.library.set(library)).is_ok()
    }

    /// Whether a program that imports `name` with this `version` would find it.
    pub fn has(&self, name: &CStr, version: &CStr) -> bool {
        let soname = CString::new(self.soname).unwrap();
        // SAFETY: all three are C strings, and the library stays open.
        unsafe {
            let library = libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY);
            assert!(!library.is_null(), "cannot load {soname:?}");
            !libc::dlvsym(library, name.as_ptr(), version.as_ptr()).is_null()
        }
    }

    pub fn address(&self, name: &str) -> *const c_void {
        // SAFETY: a driver is made to be loaded, and the address is not used here.
        let found = unsafe {
            let load = || Library::new(self.soname).unwrap_or_else(|error| panic!("{error}"));
            self.library.get_or_init(load).get(name.as_bytes())
        };
        *found.unwrap_or_else(|_| panic!("{} has no {name}", self.soname))
    }
}

/// Makes a call and gives its status. The arguments must have the types in the vendor's header.
#[macro_export]
macro_rules! status {
    (@inferred $argument:expr) => { _ };
    ($api:ident.$name:ident($($argument:expr),*)) => {{
        // SAFETY: the arguments have the function's types, and it returns a status.
        let function = unsafe {
            std::mem::transmute::<
                *const std::ffi::c_void,
                extern "C" fn($($crate::status!(@inferred $argument)),*) -> i32,
            >($api.address(stringify!($name)))
        };
        function($($argument),*)
    }};
}

/// Makes a call that must succeed.
#[macro_export]
macro_rules! ok {
    ($api:ident.$name:ident $arguments:tt) => {
        match $crate::status!($api.$name $arguments) {
            0 => (),
            status => panic!("{} returned {status}", stringify!($name)),
        }
    };
}

/// Makes a call that must succeed, and gives the result that it has stored in its first argument.
#[macro_export]
macro_rules! get {
    ($type:ty: $api:ident.$name:ident($($argument:expr),*)) => {{
        let mut result = <$type>::default();
        $crate::ok!($api.$name(&raw mut result $(, $argument)*));
        result
    }};
}

/// Whether the CPU could read a byte. Asking the kernel gives an error instead of a crash.
pub fn is_readable(address: usize) -> bool {
    use std::os::fd::AsRawFd;

    let (_reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the kernel checks the address.
    unsafe { libc::write(writer.as_raw_fd(), address as _, 1) == 1 }
}
