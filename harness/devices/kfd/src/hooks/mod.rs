//! The functions of libc that the driver stands in front of. A call that is not about the device goes on unchanged.

mod bundles;
mod descriptors;
mod paths;

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::abi::{Errno, Result};

/// The arguments of a call. Each hooked function takes at most six integers or pointers, so all are passed on alike.
type Words = [usize; 6];

/// What a call returns when it fails: -1, or `MAP_FAILED`.
const FAILED: usize = usize::MAX;

/// The function of the same name in the next library.
struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// # Safety
    /// The words must be valid arguments of the function.
    unsafe fn call(&self, words: Words) -> usize {
        if self.address.load(Relaxed) == 0 {
            self.look_up();
        }
        // A thread that is cancelled in the function unwinds through here.
        type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
        let [a, b, c, d, e, f] = words;
        // SAFETY: the address is null or the function's, and the caller vouches for the arguments.
        unsafe {
            let function = std::mem::transmute::<usize, Option<Function>>(self.address.load(Relaxed));
            function.map_or_else(|| returned(Err(Errno(libc::ENOSYS))), |function| function(a, b, c, d, e, f))
        }
    }

    /// Like [`Next::call`], for a function that an allocator may need while `dlsym` allocates. Until the function has
    /// been found, the system call is made instead. It cannot always be: UCX patches libc's, and tests that it is reached.
    ///
    /// # Safety
    /// The words must be valid arguments of the function.
    unsafe fn call_from_allocator(&self, system_call: libc::c_long, words: Words) -> usize {
        const LOOKING_UP: usize = 1;
        if self.address.compare_exchange(0, LOOKING_UP, Relaxed, Relaxed).is_ok() {
            self.look_up();
        }
        let [a, b, c, d, e, f] = words;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            match self.address.load(Relaxed) {
                LOOKING_UP => libc::syscall(system_call, a, b, c, d, e, f) as usize,
                _ => self.call(words),
            }
        }
    }

    fn look_up(&self) {
        // Since glibc 2.33, `__xstat` and its kin are found only by the first version of x86-64 or aarch64.
        let old = [c"GLIBC_2.2.5", c"GLIBC_2.17"].into_iter();
        // SAFETY: the names are C strings.
        let address = unsafe {
            let old = old.map(|version| libc::dlvsym(libc::RTLD_NEXT, self.name.as_ptr(), version.as_ptr()));
            std::iter::once(libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()))
                .chain(old)
                .find(|it| !it.is_null())
        };
        self.address.store(address.map_or(0, |it| it as usize), Relaxed);
    }
}

/// Gives a result libc's form.
fn returned(result: Result<usize>) -> usize {
    result.unwrap_or_else(|Errno(code)| {
        // SAFETY: each thread has its `errno`.
        unsafe { *libc::__errno_location() = code };
        FAILED
    })
}

/// Exports C names that call a handler with the next function of that name, and the arguments.
macro_rules! hooks {
    ($($($name:ident)+ => $handler:expr;)+) => {
        $($(const _: () = {
            unsafe extern "C-unwind" fn hook(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                static NEXT: Next = Next::new(rankle_device_model::c_str!(stringify!($name)));
                // SAFETY: the handler gets the arguments of the function that it is listed for.
                unsafe { $handler(&NEXT, [a, b, c, d, e, f]) }
            }
            rankle_device_model::export!(hook as $name);
        };)+)+
    };
}
use hooks;
