//! Finding the device files, and seeing them as character devices.

use std::ffi::CStr;

use super::{Next, Words, hooks};
use crate::nodes::{self, Node};

// The numbers are the places of the path and of the result among the arguments. Programs that were built against
// glibc before 2.33 have the names with `xstat`.
hooks! {
    open open64 __open_2 __open64_2 fopen fopen64 freopen freopen64 => with_path::<0>;
    access eaccess euidaccess opendir scandir scandir64 => with_path::<0>;
    openat openat64 __openat_2 __openat64_2 faccessat => with_path::<1>;
    stat stat64 lstat lstat64 => status_of_path::<0, 1>;
    fstatat fstatat64 __xstat __xstat64 __lxstat __lxstat64 => status_of_path::<1, 2>;
    __fxstatat __fxstatat64 => status_of_path::<2, 3>;
    fstat fstat64 => status_of_descriptor::<1>;
    __fxstat __fxstat64 => status_of_descriptor::<2>;
    statx => extended_status;
}

const MODE: u32 = libc::S_IFCHR | 0o666;

unsafe fn with_path<const PATH: usize>(next: &Next, mut words: Words) -> usize {
    // SAFETY: the word is null or a C string.
    let own =
        (words[PATH] != 0).then(|| nodes::redirect(unsafe { CStr::from_ptr(words[PATH] as _) })).flatten();
    if let Some(path) = &own {
        words[PATH] = path.as_ptr() as usize;
    }
    // SAFETY: the arguments are the caller's, or a path that outlives the call.
    unsafe { next.call(words) }
}

unsafe fn status_of_path<const PATH: usize, const STATUS: usize>(next: &Next, words: Words) -> usize {
    // SAFETY: the arguments are the caller's.
    unsafe { amend(with_path::<PATH>(next, words), words[STATUS]) }
}

unsafe fn status_of_descriptor<const STATUS: usize>(next: &Next, words: Words) -> usize {
    // SAFETY: the arguments are the caller's.
    unsafe { amend(next.call(words), words[STATUS]) }
}

/// # Safety
/// If `result` is 0, `status` must be the address of a `struct stat`.
unsafe fn amend(result: usize, status: usize) -> usize {
    if result as i32 == 0 {
        // SAFETY: the caller vouches for it.
        let status = unsafe { &mut *(status as *mut libc::stat) };
        if let Some((major, minor)) = Node::of_inode(status.st_dev, status.st_ino).map(Node::numbers) {
            (status.st_mode, status.st_rdev) = (MODE, libc::makedev(major, minor));
        }
    }
    result
}

unsafe fn extended_status(next: &Next, words: Words) -> usize {
    // SAFETY: the arguments are the caller's.
    let result = unsafe { with_path::<1>(next, words) };
    if result as i32 == 0 {
        // SAFETY: the call has just filled it in.
        let status = unsafe { &mut *(words[4] as *mut libc::statx) };
        let file_system = libc::makedev(status.stx_dev_major, status.stx_dev_minor);
        if let Some(node) = Node::of_inode(file_system, status.stx_ino) {
            status.stx_mode = MODE as u16;
            (status.stx_rdev_major, status.stx_rdev_minor) = node.numbers();
        }
    }
    result
}
