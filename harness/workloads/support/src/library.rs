//! A stack that is loaded at run time.

use std::error::Error;
use std::ffi::{CStr, c_void};

use libloading::os::unix;

use crate::{Job, Step, Stop};

/// A library that stays loaded for the life of the process.
pub struct Library(&'static unix::Library);

impl Library {
    /// Loads the toolchain's copy of `name`, or else the one on the search path.
    pub fn open(job: &Job, name: &str) -> Step<Self> {
        let path = job.plan.libraries.get(name).map_or(name.as_ref(), |path| path.as_os_str());
        // Global, because a stack's plug-ins take its symbols for granted.
        // SAFETY: running the initialisers of the library under test is the point.
        let library = unsafe { unix::Library::open(Some(path), unix::RTLD_LAZY | unix::RTLD_GLOBAL) };
        Ok(Self(Box::leak(Box::new(library.map_err(|error| unable(name, &error))?))))
    }

    /// The library called `name`, if the process has it already.
    pub fn already_loaded(name: &str) -> Option<Self> {
        // SAFETY: nothing is loaded, so no initialiser runs.
        let library = unsafe { unix::Library::open(Some(name), unix::RTLD_LAZY | libc::RTLD_NOLOAD) };
        Some(Self(Box::leak(Box::new(library.ok()?))))
    }

    /// The library that `address` is in.
    pub fn containing(address: usize) -> Option<Self> {
        // SAFETY: zeros are a valid `Dl_info`, and the loader keeps the name that it stores there.
        let name = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address as *const c_void, &mut found) != 0)
                .then(|| CStr::from_ptr(found.dli_fname))?
        };
        Self::already_loaded(name.to_str().ok()?)
    }

    /// The function called `name`. `inject` hooks the lookup, so faults reach it.
    ///
    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Step<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(name.as_bytes()) }
            .map(|symbol| *symbol)
            .map_err(|error| unable(name, &error))
    }
}

fn unable(name: &str, error: &dyn Error) -> Stop {
    Stop::Unable(format!("cannot load {name}: {error}"))
}

/// Declares a struct of a library's C functions, each under its own name, and `load` to find them.
#[macro_export]
macro_rules! functions {
    ($visibility:vis struct $type:ident { $(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)+ }) => {
        #[allow(non_snake_case, reason = "the vendor's names")]
        $visibility struct $type {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl $type {
            pub fn load(library: &$crate::Library) -> $crate::Step<Self> {
                // SAFETY: the signatures are those of the vendor's header.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)+ }) }
            }
        }
    };
}

/// A case gives a variable an empty value to do without the user's, which a library would take for a bad value.
/// Call this before any library is started.
pub fn unset_if_empty(names: &[&str]) {
    for name in names.iter().filter(|name| std::env::var_os(name).is_some_and(|value| value.is_empty())) {
        // SAFETY: no library has been started, so this is the only thread.
        unsafe { std::env::remove_var(name) };
    }
}
