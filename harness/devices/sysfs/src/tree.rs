//! From a path under `/sys` to the file of the job's tree, and back.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use rankle_device_model::{Ledger, Sysfs};

/// The job's devices, and the folder that holds their `sys`, with links resolved.
fn job() -> Option<&'static (Ledger, Vec<u8>)> {
    static JOB: OnceLock<Option<(Ledger, Vec<u8>)>> = OnceLock::new();
    let find = || {
        let ledger = Ledger::from_env().ok()??;
        let root = Sysfs::of(&ledger).root().parent()?.canonicalize().ok()?;
        Some((ledger, root.as_os_str().as_bytes().to_vec()))
    };
    JOB.get_or_init(find).as_ref()
}

/// Whether the tree stands in for `path`, which must be null or a C string.
pub unsafe fn is_replaced(path: *const c_char) -> bool {
    // SAFETY: the caller vouches for the path.
    !path.is_null() && Sysfs::replaces(unsafe { CStr::from_ptr(path) }.to_bytes())
}

/// The tree's own path for `path`, which must be null or a C string.
pub unsafe fn path_for(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller vouches for the path, and one that is replaced is not null.
    let path = unsafe { is_replaced(path).then(|| CStr::from_ptr(path))? }.to_bytes();
    let (ledger, root) = job()?;
    // If this fails, the reader gets the last figure.
    let _ = Sysfs::of(ledger).refresh(ledger, path);
    CString::new([root, path].concat()).ok()
}

/// Takes the tree's folder off the front of the C string at `path`, if that starts with it.
pub unsafe fn remove_root(path: *mut c_char) {
    // SAFETY: the caller owns the string, and what is moved is a part of it.
    unsafe {
        let whole = CStr::from_ptr(path).to_bytes_with_nul();
        if let Some(rest) = job().and_then(|(_, root)| whole.strip_prefix(&root[..])) {
            let (start, length) = (whole.len() - rest.len(), rest.len());
            std::ptr::copy(path.add(start), path, length);
        }
    }
}
