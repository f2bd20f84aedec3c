//! Sends a rank to its job's own [`Sysfs`](rankle_device_model::Sysfs) tree for the paths that concern AMD GPUs.
//!
//! A mount would need a namespace, which a job may not have, and cannot add a folder to the kernel's sysfs. So this
//! preload hooks the calls of libc that take a path. C++'s streams and `std::filesystem` go through those too. For any
//! other path a hook allocates nothing, since allocators open files as well.

mod tree;

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// Each call takes at most five integers or pointers. A C function ignores the words past its last argument, and on
/// both architectures those of a variadic one are passed like any others.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize) -> usize;

/// Exports each name. Its path is the argument at `$place`, and `$call` makes the real call.
macro_rules! hooks {
    ($($call:ident $place:literal: $($name:ident)+;)+) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize) -> usize {
            static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the name is a C string, and the arguments are the caller's for the function of that name.
            unsafe { $call(real(&REAL, concat!(stringify!($name), "\0")), [a, b, c, d, e], $place) }
        }
    )+)+};
}

hooks! {
    redirect 0: open open64 __open_2 __open64_2 fopen fopen64 opendir scandir scandir64 chdir
        access eaccess euidaccess stat stat64 lstat lstat64 readlink __readlink_chk getxattr lgetxattr;
    redirect 1: openat openat64 __openat_2 __openat64_2 faccessat fstatat fstatat64 statx readlinkat
        __xstat __xstat64 __lxstat __lxstat64;
    redirect 2: __fxstatat __fxstatat64;
    resolve 0: realpath __realpath_chk canonicalize_file_name;
}

/// Finds the function that the hook `name` hides, and keeps it in `found`. `name` must end in a zero byte.
unsafe fn real(found: &AtomicPtr<c_void>, name: &str) -> Option<Function> {
    // Programs that were built before glibc 2.33 call `__xstat` and its kin, which are now found only by version.
    const OLD_VERSIONS: [&CStr; 3] = [c"GLIBC_2.2.5", c"GLIBC_2.4", c"GLIBC_2.17"];
    let name = name.as_ptr().cast::<c_char>();
    // SAFETY: the names are C strings, and each of the functions can be called as a `Function`.
    unsafe {
        if found.load(Relaxed).is_null() {
            // Before glibc 2.36, `dlsym` finds the first `realpath`, which cannot allocate its result.
            let preferred = (CStr::from_ptr(name) == c"realpath").then_some(c"GLIBC_2.3");
            let versions = preferred.map(Some).into_iter().chain([None]).chain(OLD_VERSIONS.map(Some));
            let mut candidates = versions.map(|version| match version {
                Some(version) => libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr()),
                None => libc::dlsym(libc::RTLD_NEXT, name),
            });
            found.store(candidates.find(|it| !it.is_null())?, Relaxed);
        }
        Some(std::mem::transmute::<*mut c_void, Function>(found.load(Relaxed)))
    }
}

/// Calls `real` with the tree's path in place of `words[place]`, if it has one for that.
unsafe fn redirect(real: Option<Function>, mut words: [usize; 5], place: usize) -> usize {
    // SAFETY: the word is null or a C string, and the others are the caller's own.
    unsafe {
        let Some(real) = real else {
            *libc::__errno_location() = libc::ENOSYS;
            return usize::MAX;
        };
        let own = tree::path_for(words[place] as *const c_char);
        words[place] = own.as_ref().map_or(words[place], |path| path.as_ptr() as usize);
        real(words[0], words[1], words[2], words[3], words[4])
    }
}

/// Like [`redirect`] for a function that returns a whole path, which then starts with `/sys` again.
unsafe fn resolve(real: Option<Function>, words: [usize; 5], place: usize) -> usize {
    // SAFETY: as for `redirect`. Such a function returns null or a C string that the caller may change.
    unsafe {
        let resolved = redirect(real, words, place);
        if real.is_some() && resolved != 0 && tree::is_replaced(words[place] as *const c_char) {
            tree::remove_root(resolved as *mut c_char);
        }
        resolved
    }
}
