//! Locks on single bytes of the ledger's table.
//!
//! They are open-file-description locks. The kernel drops them when their process dies, and they
//! mean the same in every PID namespace, which a process id does not.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::{Error, Reservation, Result};

fn request(file: &File, command: i32, kind: i32, byte: u64) -> io::Result<i32> {
    // SAFETY: `flock` is plain integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as _;
    lock.l_start = byte as _;
    lock.l_len = 1;
    // SAFETY: the descriptor is open and `lock` outlives the call.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(lock.l_type.into())
}

/// Waits until `byte` is free, and takes it.
pub(crate) fn acquire(file: &File, byte: u64) -> io::Result<()> {
    request(file, libc::F_OFD_SETLKW, libc::F_WRLCK, byte).map(drop)
}

/// Takes a byte that nobody else uses, through a file that may be open only for reading.
pub(crate) fn acquire_for_reading(file: &File, byte: u64) -> io::Result<()> {
    request(file, libc::F_OFD_SETLK, libc::F_RDLCK, byte).map(drop)
}

pub(crate) fn release(file: &File, byte: u64) -> io::Result<()> {
    request(file, libc::F_OFD_SETLK, libc::F_UNLCK, byte).map(drop)
}

/// Whether `byte` is locked through another opening of the file.
pub(crate) fn is_taken(file: &File, byte: u64) -> io::Result<bool> {
    Ok(request(file, libc::F_OFD_GETLK, libc::F_WRLCK, byte)? != libc::F_UNLCK)
}

/// Keeps the locks of `file` until the result is dropped or the process ends.
///
/// A mapping keeps them, not a descriptor: the program cannot close it by accident, and a forked
/// child, which would make a dead rank look alive, does not inherit it.
pub(crate) fn keep(file: File) -> Result<Reservation> {
    let page = Reservation::page_of(&file)?;
    // SAFETY: the range is our own mapping, and nothing reads it.
    match unsafe { libc::madvise(page.start() as _, page.bytes(), libc::MADV_DONTFORK) } {
        0 => Ok(page),
        _ => Err(Error::Map(io::Error::last_os_error())),
    }
}
