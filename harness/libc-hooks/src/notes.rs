//! The job's two lists: the inodes of the files that it made in `/dev/shm`, and the paths of those that it read.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use rankle_protocol::layout::{INPUTS_VARIABLE, SHM_INODES_VARIABLE, is_of_system};

static MADE: List = List::named_by(SHM_INODES_VARIABLE);
static READ: List = List::named_by(INPUTS_VARIABLE);
/// The most files that are listed for a process. One that reads more is walking through a data set.
const MOST_READ: usize = 20_000;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = start;

extern "C" fn start() {
    // The program may clear its environment later.
    let _ = MADE.path();
    // A wrapper script starts the real program without opening it.
    READ.path().inspect(|_| read_through(c"/proc/self/exe"));
}

/// A file of the job's, to which all its processes append.
struct List {
    variable: &'static CStr,
    path: AtomicPtr<c_char>,
}

impl List {
    const fn named_by(variable: &'static CStr) -> Self {
        Self { variable, path: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The path of the list, or `None` if the job does not keep it.
    fn path(&self) -> Option<*mut c_char> {
        if self.path.load(Relaxed).is_null() {
            // SAFETY: the name is a C string. The value that a process starts with is never freed.
            self.path.store(unsafe { libc::getenv(self.variable.as_ptr()) }, Relaxed);
        }
        Some(self.path.load(Relaxed)).filter(|path| !path.is_null())
    }

    fn append(&self, bytes: &[u8]) {
        let Some(path) = self.path() else { return };
        let flags = libc::O_WRONLY | libc::O_APPEND | libc::O_CLOEXEC;
        // SAFETY: the path is a C string, and the bytes outlive the call. A raw `openat` does not come back here.
        unsafe {
            let descriptor = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags) as c_int;
            if descriptor >= 0 {
                libc::write(descriptor, bytes.as_ptr().cast(), bytes.len());
                libc::close(descriptor);
            }
        }
    }
}

/// Notes that the process has created the file that is open as `descriptor`, or would have if it had not existed.
pub fn made(descriptor: c_int) {
    MADE.path().and_then(|_| of_descriptor(descriptor)).inspect(note_inode);
}

/// Like [`made`], for a file that is not open.
pub fn made_at(path: &CStr) {
    MADE.path().and_then(|_| of_path(path)).inspect(note_inode);
}

fn note_inode(file: &libc::stat) {
    if of_path(c"/dev/shm").is_some_and(|folder| folder.st_dev == file.st_dev) {
        MADE.append(&file.st_ino.to_ne_bytes());
    }
}

/// Notes that the process has opened an existing file as `descriptor`.
pub fn read(descriptor: c_int) {
    static LATELY: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
    let is_new = |file: &libc::stat| {
        let identity = file.st_ino ^ file.st_dev.rotate_left(32);
        LATELY[identity as usize % LATELY.len()].swap(identity, Relaxed) != identity
    };
    let file = READ.path().and_then(|_| of_descriptor(descriptor));
    if file.is_some_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFREG && is_new(&file)) {
        let mut link = [0; 32];
        let _ = write!(&mut link[..], "/proc/self/fd/{descriptor}");
        CStr::from_bytes_until_nul(&link).into_iter().for_each(read_through);
    }
}

/// Notes the path that `link` leads to, with a NUL after it.
fn read_through(link: &CStr) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let mut path = [0_u8; 1024];
    // SAFETY: the link is a C string, and the last byte of the buffer stays as it is.
    let length = unsafe { libc::readlink(link.as_ptr(), path.as_mut_ptr().cast(), path.len() - 1) };
    if length > 0 && !is_of_system(&path) && COUNT.fetch_add(1, Relaxed) < MOST_READ {
        READ.append(&path[..=length as usize]);
    }
}

fn status(ask: impl FnOnce(*mut libc::stat) -> c_int) -> Option<libc::stat> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `stat` and `fstat` fill it in when they return 0.
    (ask(status.as_mut_ptr()) == 0).then(|| unsafe { status.assume_init() })
}

fn of_descriptor(descriptor: c_int) -> Option<libc::stat> {
    // SAFETY: a descriptor that is not open only makes it fail.
    status(|status| unsafe { libc::fstat(descriptor, status) })
}

fn of_path(path: &CStr) -> Option<libc::stat> {
    // SAFETY: the path is a C string.
    status(|status| unsafe { libc::stat(path.as_ptr(), status) })
}
