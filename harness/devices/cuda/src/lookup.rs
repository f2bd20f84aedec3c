//! `cuGetProcAddress`: finding a call by its plain name and a CUDA version.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use rankle_device_model::ffi::{Out, Text, export};

use crate::status::{Code, Status};

export! {
    find as cuGetProcAddress,
    find_with_result as cuGetProcAddress_v2,
}

const SYMBOL_NOT_FOUND: i32 = 1;
const PER_THREAD_DEFAULT_STREAM: u64 = 2;

/// The CUDA version from which a plain name means a later symbol, newest first. Any other name
/// means its `_v2` symbol if there is one: those are older than `cuGetProcAddress`, or both
/// versions do the same here.
const SUCCESSORS: &[(&str, i32, &str)] = &[
    ("cuCtxCreate", 12050, "_v4"),
    ("cuCtxCreate", 11040, "_v3"),
    ("cuGetProcAddress", 12000, "_v2"),
    ("cuGetProcAddress", 0, ""),
    ("cuStreamGetCtx", 12050, "_v2"),
    ("cuStreamGetCtx", 0, ""),
];

/// Asks the dynamic linker, so that a preloaded fault injector can wrap what the program gets.
fn exported(name: String) -> Option<*mut c_void> {
    let name = CString::new(name).ok().filter(|name| name.to_bytes().starts_with(b"cu"))?;
    // SAFETY: both names are C strings, and the library is this one, which is never unloaded.
    let symbol = unsafe {
        let this = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let symbol = if this.is_null() { null_mut() } else { libc::dlsym(this, name.as_ptr()) };
        // A miss must not show in the program's next `dlerror`.
        libc::dlerror();
        symbol
    };
    (!symbol.is_null()).then_some(symbol)
}

fn resolve(name: &str, version: i32, flags: u64) -> Option<*mut c_void> {
    let successor = SUCCESSORS.iter().find(|(plain, since, _)| *plain == name && version >= *since);
    let suffix = successor.map_or("_v2", |(_, _, suffix)| suffix);
    let endings: &[&str] = if flags == PER_THREAD_DEFAULT_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    [suffix, ""]
        .iter()
        .find_map(|suffix| endings.iter().find_map(|ending| exported(format!("{name}{suffix}{ending}"))))
}

extern "C" fn find(name: Text, function: Out<*mut c_void>, version: i32, flags: u64) -> Status {
    let found = resolve(&name.get()?, version, flags);
    function.set(found.unwrap_or(null_mut()))?;
    found.map(drop).ok_or(Code::NOT_FOUND)
}

extern "C" fn find_with_result(
    name: Text,
    function: Out<*mut c_void>,
    version: i32,
    flags: u64,
    result: Out<i32>,
) -> Status {
    result.set_if_wanted(match find(name, function, version, flags) {
        Ok(()) => 0,
        Err(Code::NOT_FOUND) => SYMBOL_NOT_FOUND,
        Err(code) => return Err(code),
    });
    Ok(())
}
