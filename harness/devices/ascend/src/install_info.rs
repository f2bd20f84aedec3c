//! Makes a process see the virtual driver's installation instead of the host's.
//!
//! MemFabric learns where the driver is from one file in `/etc`, and no variable overrides that. It
//! resolves the name before it opens the file. So when this library is preloaded, that one name
//! resolves to the job's own copy, and jobs need neither root nor a mount namespace.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;

use rankle_device_model::ffi::export;
use rankle_device_model::{CannInstallation, Ledger};

// Fortified callers add the size of their buffer, which their compiler has seen to be `PATH_MAX`.
export!(resolve as realpath __realpath_chk);

const HOST_FILE: &CStr = c"/etc/ascend_install.info";

/// The fortified form is the one to pass calls on to. The plain name has two versions, and before
/// glibc 2.36 `dlsym` finds the old one, which cannot allocate its result.
type Fortified = unsafe extern "C" fn(*const c_char, *mut c_char, usize) -> *mut c_char;

fn own_file() -> Option<CString> {
    let file = CannInstallation::of(&Ledger::from_env().ok()??).install_info();
    CString::new(file.into_os_string().into_vec()).ok()
}

unsafe extern "C" fn resolve(path: *const c_char, resolved: *mut c_char) -> *mut c_char {
    // SAFETY: the caller passes null or a C string.
    let is_wanted = !path.is_null() && unsafe { CStr::from_ptr(path) } == HOST_FILE;
    let own = is_wanted.then(own_file).flatten();
    let path = own.as_deref().map_or(path, CStr::as_ptr);
    // SAFETY: libc's function has this type, and the same contract with its caller as ours.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"__realpath_chk".as_ptr());
        let next = std::mem::transmute::<*mut c_void, Option<Fortified>>(next);
        next.map_or(std::ptr::null_mut(), |next| next(path, resolved, libc::PATH_MAX as usize))
    }
}
