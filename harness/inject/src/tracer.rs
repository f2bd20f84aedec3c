//! What `inject` does for the leak tracer, in the jobs that load it.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use rankle_protocol::trace::{ABANDON_BUFFER, HoldingKind, RELEASE_BUFFER, TAKE_BUFFER};

use crate::resolve;

/// The tracer's functions for the buffers of devices.
pub struct Tracer {
    take: extern "C" fn(usize, usize, usize),
    release: extern "C" fn(usize),
    abandon: extern "C" fn(usize),
}

impl Tracer {
    /// The tracer, if it is loaded.
    pub fn get() -> Option<&'static Self> {
        static TRACER: OnceLock<Option<Tracer>> = OnceLock::new();
        // SAFETY: the handle is a pseudo-handle, and those are the types of the functions. `dlerror` only forgets
        // a lookup that has failed.
        let find = || unsafe {
            let address_of = |name| {
                let found = resolve::in_library(libc::RTLD_DEFAULT, name);
                libc::dlerror();
                found
            };
            Some(Self {
                take: transmute::<*mut c_void, extern "C" fn(usize, usize, usize)>(address_of(TAKE_BUFFER)?),
                release: transmute::<*mut c_void, extern "C" fn(usize)>(address_of(RELEASE_BUFFER)?),
                abandon: transmute::<*mut c_void, extern "C" fn(usize)>(address_of(ABANDON_BUFFER)?),
            })
        };
        // No lock of ours is held while the dynamic linker's is taken, since constructors call us under that.
        let known = TRACER.get().unwrap_or_else(|| {
            let found = find();
            TRACER.get_or_init(|| found)
        });
        known.as_ref()
    }

    pub fn take(&self, buffer: usize, bytes: usize, kind: HoldingKind) {
        (self.take)(buffer, bytes, kind as usize);
    }

    pub fn release(&self, buffer: usize) {
        (self.release)(buffer);
    }

    pub fn abandon(&self, buffer: usize) {
        (self.abandon)(buffer);
    }
}

/// libc's own function, if the tracer hides one that maps memory under this `name`.
///
/// UCX and Open MPI look those up to patch them in place. Given the tracer's, they would bypass it, and miss the
/// memory that `free` unmaps.
pub fn hidden_function(name: &CStr) -> Option<*mut c_void> {
    [c"mmap", c"mmap64", c"mremap", c"munmap", c"shmat", c"shmdt"].contains(&name).then(Tracer::get)??;
    // SAFETY: the handle is a pseudo-handle. The tracer is preloaded before this library, so the search skips it.
    unsafe { resolve::in_library(libc::RTLD_NEXT, name) }
}
