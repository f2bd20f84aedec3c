//! Hooks on the calls of libc that make files.
//!
//! A job with no mount namespace shares `/dev/shm` with the whole machine, and the kernel does not say who made
//! a file. So each rank notes the inodes of those that it makes there. The hooks allocate nothing, since
//! allocators open files too, and they keep `errno`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::layout::SHM_INODES_VARIABLE;

/// Each call takes at most four integers or pointers. A C function ignores the words past its last argument, and
/// on both architectures those of a variadic one are passed like any others.
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;

/// Exports each name. `$made` gives the status of the file that the call has made, if it made one.
macro_rules! hooks {
    ($($($name:ident)+: |$words:pat_param, $result:pat_param| $made:expr;)+) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: the name is a C string, and the arguments are the caller's for the function of that name.
            unsafe {
                if REAL.load(Relaxed) == 0 {
                    let name = concat!(stringify!($name), "\0");
                    REAL.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) as usize, Relaxed);
                }
                let result = std::mem::transmute::<usize, Function>(REAL.load(Relaxed))(a, b, c, d);
                let (errno, $words, $result) = (*libc::__errno_location(), [a, b, c, d], result);
                $made.inspect(note);
                *libc::__errno_location() = errno;
                result
            }
        }
    )+)+};
}

hooks! {
    open open64 shm_open: |[_, flags, ..], descriptor| creates(flags).then(|| of_descriptor(descriptor)).flatten();
    openat openat64: |[_, _, flags, _], descriptor| creates(flags).then(|| of_descriptor(descriptor)).flatten();
    creat creat64 mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64:
        |_, descriptor| of_descriptor(descriptor);
    fopen fopen64 freopen freopen64: |[_, mode, ..], stream| of_stream(stream as _, mode as _);
    sem_open: |[name, flags, ..], semaphore| (creates(flags) && semaphore != 0).then(|| of_semaphore(name as _)).flatten();
}

fn creates(flags: usize) -> bool {
    flags as c_int & libc::O_CREAT != 0
}

fn status(ask: impl FnOnce(*mut libc::stat) -> c_int) -> Option<libc::stat> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `stat` and `fstat` fill it in when they return 0.
    (ask(status.as_mut_ptr()) == 0).then(|| unsafe { status.assume_init() })
}

fn of_descriptor(descriptor: usize) -> Option<libc::stat> {
    // SAFETY: a descriptor that is not open only makes it fail.
    status(|status| unsafe { libc::fstat(descriptor as c_int, status) })
}

fn of_path(path: &CStr) -> Option<libc::stat> {
    // SAFETY: the path is a C string.
    status(|status| unsafe { libc::stat(path.as_ptr(), status) })
}

/// `stream` is what `fopen` returned for `mode`.
unsafe fn of_stream(stream: *mut libc::FILE, mode: *const c_char) -> Option<libc::stat> {
    // SAFETY: a call that gave a stream has read the same mode.
    unsafe {
        (!stream.is_null() && *mode as u8 != b'r').then(|| of_descriptor(libc::fileno(stream) as usize))?
    }
}

/// `name` is a C string, with which `sem_open` has succeeded.
unsafe fn of_semaphore(name: *const c_char) -> Option<libc::stat> {
    // SAFETY: the caller vouches for the name.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes_with_nul();
    let mut path = [0; 300];
    let mut rest = &mut path[..];
    rest.write_all(b"/dev/shm/sem.")
        .and_then(|()| rest.write_all(name.strip_prefix(b"/").unwrap_or(name)))
        .ok()?;
    of_path(CStr::from_bytes_until_nul(&path).ok()?)
}

/// Appends the file's inode number to the job's list, if the file is in `/dev/shm`.
fn note(file: &libc::stat) {
    if of_path(c"/dev/shm").is_none_or(|folder| folder.st_dev != file.st_dev) {
        return;
    }
    let (inode, flags) = (file.st_ino.to_ne_bytes(), libc::O_WRONLY | libc::O_APPEND | libc::O_CLOEXEC);
    // SAFETY: the names are C strings, and the bytes outlive the call. A raw `openat` does not come back here.
    unsafe {
        let list = libc::getenv(SHM_INODES_VARIABLE.as_ptr());
        let descriptor = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, list, flags) as c_int;
        if descriptor >= 0 {
            libc::write(descriptor, inode.as_ptr().cast::<c_void>(), inode.len());
            libc::close(descriptor);
        }
    }
}
