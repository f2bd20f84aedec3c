//! Hooks on libc, for what a rank does besides calling its stack.
//!
//! They run in every process of a rank, also in shells and signal handlers. So they keep no descriptor open, and
//! those on the ends of processes allocate nothing.

mod children;
pub mod endings;
mod ports;
pub mod signals;
pub mod threads;
pub mod unloading;

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::{Event, give_up};
use rankle_protocol::layout::RankDir;

use crate::resolve;

/// The function that a hook hides.
struct Real {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Real {
    const fn named(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    fn find(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            // SAFETY: the handle is a pseudo-handle.
            let found = unsafe { resolve::in_library(libc::RTLD_NEXT, self.name) };
            self.address.store(found.unwrap_or_default() as usize, Relaxed);
        }
        self.address.load(Relaxed)
    }

    /// # Safety
    /// These are its arguments, followed by any words.
    unsafe fn call(&self, [a, b, c, d]: [usize; 4]) -> usize {
        type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> usize;
        match self.find() {
            0 => give_up(&format!("the C library has no {:?}", self.name)),
            // SAFETY: a C function ignores the words past its last argument.
            address => unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d) },
        }
    }
}

/// Exports each name. `$hook` is given its up to four arguments, and a closure that makes the real call.
macro_rules! hooks {
    ($($($name:ident)+ => $hook:expr;)+) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                pub static REAL: $crate::hooks::Real = $crate::hooks::Real::named(
                    match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                        Ok(name) => name,
                        Err(_) => unreachable!(),
                    },
                );
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
                // SAFETY: the arguments are the caller's for the function of that name.
                unsafe { $hook([a, b, c, d], &|words| $name::REAL.call(words)) }
            }
        )+)+

        pub(super) static HIDDEN: &[&$crate::hooks::Real] = &[$($(&$name::REAL),+),+];
    };
}
use hooks;

/// Makes the call that a hook hides.
type RealCall<'a> = &'a dyn Fn([usize; 4]) -> usize;

/// Resolves the hidden functions now. A later lookup might happen in a signal handler, or in the child of a `vfork`.
pub fn find_real_functions() {
    for real in [
        children::HIDDEN,
        endings::HIDDEN,
        ports::HIDDEN,
        signals::HIDDEN,
        threads::HIDDEN,
        unloading::HIDDEN,
    ]
    .concat()
    {
        real.find();
    }
}

struct Files {
    events: CString,
    journal: CString,
}

static FILES: OnceLock<Files> = OnceLock::new();

pub fn start(folder: &RankDir) {
    let [events, journal] =
        [folder.events(), folder.journal()].map(|it| CString::new(it.into_os_string().into_vec()));
    if let (Ok(events), Ok(journal)) = (events, journal) {
        FILES.get_or_init(|| Files { events, journal });
    }
    ports::start();
}

/// Opens a file without allocating. One that it creates is private.
pub fn open(path: &CStr, flags: libc::c_int) -> Option<File> {
    // SAFETY: the path is a C string. A raw `openat` goes past the hooks that list a program's files.
    let descriptor = unsafe {
        libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags | libc::O_CLOEXEC, 0o600)
    };
    // SAFETY: the descriptor is new.
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor as _) })
}

/// Appends to the rank's events in one write. A short event takes no allocation.
pub fn emit(event: &Event) {
    let Some(mut file) = FILES.get().and_then(|it| open(&it.events, libc::O_WRONLY | libc::O_APPEND)) else {
        return;
    };
    let mut short = std::io::Cursor::new([0; 256]);
    let _ = if serde_json::to_writer(&mut short, event).is_ok() && short.write_all(b"\n").is_ok() {
        file.write_all(&short.get_ref()[..short.position() as usize])
    } else {
        file.write_all((serde_json::to_string(event).unwrap_or_default() + "\n").as_bytes())
    };
}
