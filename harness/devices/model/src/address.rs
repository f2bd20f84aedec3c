//! Device addresses. They are ranges of the process's own address space, as with real drivers, so
//! they never equal a host pointer.
//!
//! Mappings are made by system call, not through libc. UCX patches libc's `mmap` and `munmap` to run
//! handlers of its own, which may call the driver while the driver is still busy here.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use libc::{MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_SHARED, PROT_NONE, c_long};

use crate::config::{LARGE_PAGE, is_large};
use crate::{AddressPolicy, Error, Result, Session};

const UNBACKED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn whole_pages(bytes: usize) -> Result<usize> {
    let rounded = bytes.checked_next_multiple_of(page_size());
    rounded.filter(|&bytes| bytes > 0).ok_or(Error::InvalidRange)
}

/// # Safety
/// With `MAP_FIXED`, the range must be the caller's to replace.
unsafe fn mmap(at: usize, bytes: usize, protection: i32, flags: i32, fd: i32) -> Result<usize> {
    let [protection, flags, fd, offset] = [protection, flags, fd, 0].map(c_long::from);
    // SAFETY: the call replaces nothing, or what the caller vouches for.
    match unsafe { libc::syscall(libc::SYS_mmap, at, bytes, protection, flags, fd, offset) } {
        -1 => match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(libc::EEXIST) => Err(Error::Occupied),
            error => Err(Error::Map(error)),
        },
        start => Ok(start as usize),
    }
}

fn is_all_mapped(start: usize, bytes: usize) -> bool {
    // SAFETY: an asynchronous `msync` changes nothing. It fails if the range has a hole.
    unsafe { libc::msync(start as _, bytes, libc::MS_ASYNC) == 0 }
}

/// A range of addresses that is ours until it is dropped. At first the CPU cannot touch it.
#[derive(Debug)]
pub struct Reservation {
    start: usize,
    bytes: usize,
}

impl Reservation {
    /// Reserves exactly this range, or fails with [`Error::Occupied`] if any of it is mapped.
    pub fn at(start: usize, bytes: usize) -> Result<Self> {
        let bytes = whole_pages(bytes)?;
        let reservation = Self::new(start, bytes, UNBACKED | MAP_FIXED_NOREPLACE, -1)?;
        // Kernels before 4.17 take the address as a hint.
        if reservation.start == start { Ok(reservation) } else { Err(Error::Occupied) }
    }

    pub(crate) fn page_of(file: &File) -> Result<Self> {
        Self::new(0, page_size(), MAP_SHARED, file.as_raw_fd())
    }

    fn new(at: usize, bytes: usize, flags: i32, fd: i32) -> Result<Self> {
        // SAFETY: no caller passes `MAP_FIXED`.
        let start = unsafe { mmap(at, bytes, PROT_NONE, flags, fd) }?;
        Ok(Self { start, bytes })
    }

    /// The first address.
    pub fn start(&self) -> usize {
        self.start
    }

    /// The size, in whole pages.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// All of its addresses.
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    /// Shows the first `bytes` of a buffer's file at `offset`, for the CPU to read and write.
    pub fn map(&self, offset: usize, bytes: usize, contents: &File) -> Result<()> {
        self.replace(offset, bytes, READ_WRITE, MAP_SHARED, contents.as_raw_fd())
    }

    /// Undoes [`Reservation::map`]. The addresses stay reserved.
    pub fn unmap(&self, offset: usize, bytes: usize) -> Result<()> {
        self.replace(offset, bytes, PROT_NONE, UNBACKED, -1)
    }

    pub(crate) fn back_with_host_memory(&self) -> Result<()> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        self.replace(0, self.bytes, READ_WRITE, flags, -1)
    }

    fn replace(&self, offset: usize, bytes: usize, protection: i32, flags: i32, fd: i32) -> Result<()> {
        let bytes = whole_pages(bytes)?;
        if offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            return Err(Error::InvalidRange);
        }
        // SAFETY: the range lies within this reservation, into which no Rust reference points.
        unsafe { mmap(self.start + offset, bytes, protection, flags | MAP_FIXED, fd) }.map(drop)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is this reservation's own.
        unsafe { libc::syscall(libc::SYS_munmap, self.start, self.bytes) };
    }
}

/// Chooses addresses by the ledger's [`AddressPolicy`].
///
/// Only ranges in use are mapped, so a program can occupy one that it has freed, and the next buffer
/// then goes elsewhere. They lie far from where the kernel puts the host's mappings.
#[derive(Debug)]
pub struct AddressSpace {
    policy: AddressPolicy,
    /// Under [`AddressPolicy::Fresh`] its start moves past each range that is given out.
    window: Range<usize>,
}

impl AddressSpace {
    /// The address space of the process that has joined as `session`.
    pub fn new(session: &Session) -> Result<Self> {
        // The address space is 39 to 48 bits wide, and a mapping of the kernel's choice shows which.
        let top = Reservation::new(0, page_size(), UNBACKED, -1)?.start.next_power_of_two();
        // Ranks get different addresses, so that a peer's raw pointer is not valid by chance.
        let stagger = (session.number() % 64) as usize * (top >> 12);
        Ok(Self { policy: session.ledger().config().addresses, window: top / 4 + stagger..top / 2 })
    }

    /// Reserves `bytes` where nothing is mapped. `taken` lists ranges known to be in use, in rising
    /// order; it only saves asking the kernel about them.
    pub fn reserve(
        &mut self,
        bytes: usize,
        taken: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Reservation> {
        let exhausted = || Error::Map(io::ErrorKind::OutOfMemory.into());
        let alignment = if is_large(bytes as u64) { LARGE_PAGE as usize } else { page_size() };
        let bytes = bytes.checked_next_multiple_of(alignment).ok_or_else(exhausted)?;
        let mut taken = taken.into_iter().peekable();
        let mut start = self.window.start;
        loop {
            start = start.next_multiple_of(alignment);
            let end = start.checked_add(bytes).filter(|&end| end <= self.window.end);
            let end = end.ok_or_else(exhausted)?;
            if let Some(range) = taken.next_if(|range| range.start < end) {
                start = start.max(range.end);
                continue;
            }
            match Reservation::at(start, bytes) {
                Ok(reservation) => {
                    if self.policy == AddressPolicy::Fresh {
                        self.window.start = end;
                    }
                    return Ok(reservation);
                }
                Err(Error::Occupied) => {
                    // Doubling gets past a foreign mapping of terabytes in a few calls.
                    let mut step = alignment;
                    while is_all_mapped(start, step * 2) {
                        step *= 2;
                    }
                    start += step;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
