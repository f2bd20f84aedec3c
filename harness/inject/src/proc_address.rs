//! The hook on `cuGetProcAddress`, through which the CUDA runtime finds every function of the driver.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::Call;
use rankle_protocol::event::give_up;

use crate::resolve;
use crate::stubs::{self, Role};

/// The first version has no last argument, and ignores it.
type Lookup = unsafe extern "C" fn(*const c_char, *mut *mut c_void, c_int, u64, *mut c_void) -> c_int;

const NAMES: [&str; 2] = ["cuGetProcAddress", "cuGetProcAddress_v2"];
static REAL: [AtomicPtr<c_void>; 2] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 2];

/// What to hand a program that looked `name` up and found `real`.
pub fn wrap(name: &CStr, real: *mut c_void) -> Option<*mut c_void> {
    let version = NAMES.iter().position(|known| known.as_bytes() == name.to_bytes())?;
    if resolve::is_ours(real) {
        // Our export must not make a program believe that there is a driver.
        return resolve::next(NAMES[version]).map_or(Some(std::ptr::null_mut()), |_| None);
    }
    Some(wrapper(version, real))
}

fn wrapper(version: usize, real: *mut c_void) -> *mut c_void {
    REAL[version].store(real, Relaxed);
    [cuGetProcAddress as Lookup, cuGetProcAddress_v2][version] as *mut c_void
}

macro_rules! export {
    ($($name:ident = $version:literal),+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(name: *const c_char, found: *mut *mut c_void, cuda: c_int, flags: u64, status: *mut c_void) -> c_int {
            // SAFETY: the arguments are the caller's.
            unsafe { look_up($version, name, found, cuda, |real| real(name, found, cuda, flags, status)) }
        }
    )+};
}
export!(cuGetProcAddress = 0, cuGetProcAddress_v2 = 1);

unsafe fn look_up(
    version: usize,
    name: *const c_char,
    found: *mut *mut c_void,
    cuda: c_int,
    call: impl FnOnce(Lookup) -> c_int,
) -> c_int {
    let known = Some(REAL[version].load(Relaxed)).filter(|real| !real.is_null());
    let real = known
        .or_else(|| resolve::next(NAMES[version]))
        .unwrap_or_else(|| give_up("no loaded library has cuGetProcAddress"));
    // SAFETY: that is the function's signature. Where it succeeds, `name` is a C string and `found` is set.
    unsafe {
        let status = call(std::mem::transmute::<*mut c_void, Lookup>(real));
        if status == 0 && !(*found).is_null() && !resolve::is_ours(*found) {
            const SECOND_VERSION_FROM: c_int = 12_000;
            let name = CStr::from_ptr(name).to_str().unwrap_or_default();
            if name == NAMES[0] {
                *found = wrapper(usize::from(cuda >= SECOND_VERSION_FROM), *found);
            } else if let Some(role) = Call::of_symbol(name).map(Role::Call).or_else(|| Role::traced(name)) {
                *found = stubs::bind(role, *found);
            }
        }
        status
    }
}
