//! Finding the stack's own functions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::give_up;

/// The address of the C library's `dlsym`, which our export of that name hides.
pub fn real_dlsym() -> *mut c_void {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if REAL.load(Relaxed).is_null() {
        let version = if cfg!(target_arch = "aarch64") { c"GLIBC_2.17" } else { c"GLIBC_2.2.5" };
        // SAFETY: both names are C strings.
        REAL.store(unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr()) }, Relaxed);
    }
    let real = REAL.load(Relaxed);
    if real.is_null() { give_up("the C library has no dlsym") } else { real }
}

/// Looks `name` up, past our hook.
///
/// # Safety
/// `handle` is one that `dlsym` accepts.
#[inline(never)]
pub unsafe fn in_library(handle: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;
    // SAFETY: that is the signature of `dlsym`, and the caller vouches for the handle.
    let symbol = unsafe { std::mem::transmute::<*mut c_void, Dlsym>(real_dlsym())(handle, name.as_ptr()) };
    (!symbol.is_null()).then_some(symbol)
}

/// The definition of `name` that the program would have reached without us.
pub fn next(name: &str) -> Option<*mut c_void> {
    search(libc::RTLD_NEXT, name)
}

/// The definition of `name` that the program uses. For data that may be a copy in the executable.
pub fn global(name: &str) -> Option<*mut c_void> {
    search(libc::RTLD_DEFAULT, name)
}

fn search(scope: *mut c_void, name: &str) -> Option<*mut c_void> {
    let name = CString::new(name).ok()?;
    // SAFETY: the scope is one of the two pseudo-handles.
    let in_scope = unsafe { in_library(scope, &name) };
    // Neither scope includes a library that was opened `RTLD_LOCAL`.
    in_scope.or_else(|| {
        loaded_libraries().into_iter().find_map(|library| {
            let library = CString::new(library.into_os_string().into_encoded_bytes()).ok()?;
            // SAFETY: nothing is loaded, and the handle is used only while it is open.
            unsafe {
                let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                if handle.is_null() {
                    return None;
                }
                let symbol = in_library(handle, &name).filter(|symbol| !is_ours(*symbol));
                // The library that has it stays loaded, because we keep the address.
                if symbol.is_none() {
                    libc::dlclose(handle);
                }
                symbol
            }
        })
    })
}

/// Whether `symbol` is in this library.
pub fn is_ours(symbol: *mut c_void) -> bool {
    let base = |address| library_of(address).map(|library| library.dli_fbase);
    base(symbol) == base(is_ours as *mut c_void)
}

pub fn library_of(address: *mut c_void) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not follow the address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null()).then_some(info)
    }
}

/// The shared libraries that are loaded.
pub fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and `paths` is the vector below.
        let (name, paths) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *paths.cast::<Vec<PathBuf>>()) };
        if name.to_bytes().contains(&b'/') {
            paths.push(name.to_string_lossy().into_owned().into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the vector outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}
