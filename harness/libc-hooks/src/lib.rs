//! Hooks on the calls of libc that open files.
//!
//! The kernel says neither who made a file in a shared `/dev/shm`, nor which files a program needs. So each rank
//! notes both. The hooks allocate nothing, since allocators open files too, and they keep `errno`.

mod notes;

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Each call takes at most four integers or pointers. A C function ignores the words past its last argument, and
/// on both architectures those of a variadic one are passed like any others.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> usize;

/// Exports each name. `$note` is done after the call.
macro_rules! hooks {
    ($($($name:ident)+: |$words:pat_param, $result:pat_param| $note:expr;)+) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: the name is a C string, and the arguments are the caller's for the function of that name.
            unsafe {
                if REAL.load(Relaxed) == 0 {
                    let name = concat!(stringify!($name), "\0");
                    REAL.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) as usize, Relaxed);
                }
                let result = std::mem::transmute::<usize, Function>(REAL.load(Relaxed))(a, b, c, d);
                let (errno, $words, $result) = (*libc::__errno_location(), [a, b, c, d], result);
                $note;
                *libc::__errno_location() = errno;
                result
            }
        }
    )+)+};
}

hooks! {
    open open64 __open_2 __open64_2 shm_open: |[_, flags, ..], descriptor| opened(descriptor as _, flags as _);
    openat openat64 __openat_2 __openat64_2: |[_, _, flags, _], descriptor| opened(descriptor as _, flags as _);
    creat creat64 mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64:
        |_, descriptor| opened(descriptor as _, libc::O_CREAT);
    fopen fopen64 freopen freopen64: |[_, mode, ..], stream| opened_stream(stream as _, mode as _);
    mkfifo: |[path, ..], status| if status as c_int == 0 { notes::made_at(CStr::from_ptr(path as _)) };
    sem_open: |[name, flags, ..], semaphore| if semaphore != 0 { opened_semaphore(name as _, flags as _) };
}

fn opened(descriptor: c_int, flags: c_int) {
    match flags & libc::O_CREAT {
        _ if descriptor < 0 => {}
        0 => notes::read(descriptor),
        _ => notes::made(descriptor),
    }
}

/// Notes a file that `fopen` has opened as `stream` with `mode`.
unsafe fn opened_stream(stream: *mut libc::FILE, mode: *const c_char) {
    if !stream.is_null() {
        // SAFETY: a call that gave a stream has read the same mode.
        unsafe { opened(libc::fileno(stream), if *mode as u8 == b'r' { 0 } else { libc::O_CREAT }) }
    }
}

/// Notes a semaphore. `name` must be a C string with which `sem_open` has succeeded.
unsafe fn opened_semaphore(name: *const c_char, flags: c_int) {
    // SAFETY: the caller vouches for the name.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let mut path = [0; 300];
    let mut rest = &mut path[..];
    let _ = rest
        .write_all(b"/dev/shm/sem.")
        .and_then(|()| rest.write_all(name.strip_prefix(b"/").unwrap_or(name)));
    CStr::from_bytes_until_nul(&path)
        .into_iter()
        .filter(|_| flags & libc::O_CREAT != 0)
        .for_each(notes::made_at);
}
