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

use crate::{Error, Result};

const UNBACKED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// The size of the host's pages.
pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn whole_pages(bytes: usize) -> Result<usize> {
    let rounded = bytes.checked_next_multiple_of(page_size());
    rounded.filter(|&bytes| bytes > 0).ok_or(Error::InvalidRange)
}

/// # Safety
/// With `MAP_FIXED`, the range must be the caller's to replace.
unsafe fn mmap(
    at: usize,
    bytes: usize,
    protection: i32,
    flags: i32,
    fd: i32,
    offset: usize,
) -> Result<usize> {
    let [protection, flags, fd] = [protection, flags, fd].map(c_long::from);
    // SAFETY: the call replaces nothing, or what the caller vouches for.
    match unsafe { libc::syscall(libc::SYS_mmap, at, bytes, protection, flags, fd, offset) } {
        -1 => match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(libc::EEXIST) => Err(Error::Occupied),
            error => Err(Error::Map(error)),
        },
        start => Ok(start as usize),
    }
}

/// Whether the process has memory at all of these addresses, which begin at a whole page.
pub fn is_all_mapped(start: usize, bytes: usize) -> bool {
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

    /// One page, wherever the kernel puts it.
    pub(crate) fn any_page() -> Result<Self> {
        Self::new(0, page_size(), UNBACKED, -1)
    }

    /// Zeroed host memory that is not from the heap, wherever the kernel puts it.
    pub fn host_memory(bytes: usize) -> Result<Self> {
        let reservation = Self::new(0, whole_pages(bytes)?, UNBACKED, -1)?;
        reservation.back_with_host_memory().map(|()| reservation)
    }

    pub(crate) fn page_of(file: &File) -> Result<Self> {
        Self::new(0, page_size(), MAP_SHARED, file.as_raw_fd())
    }

    /// A part of a file that begins at a whole page, wherever the kernel puts it, for the CPU to read and write.
    pub(crate) fn part_of(file: &File, offset: usize, bytes: usize) -> Result<Self> {
        let bytes = whole_pages(bytes)?;
        // SAFETY: without `MAP_FIXED` nothing is replaced.
        let start = unsafe { mmap(0, bytes, READ_WRITE, MAP_SHARED, file.as_raw_fd(), offset) }?;
        Ok(Self { start, bytes })
    }

    fn new(at: usize, bytes: usize, flags: i32, fd: i32) -> Result<Self> {
        // SAFETY: no caller passes `MAP_FIXED`.
        let start = unsafe { mmap(at, bytes, PROT_NONE, flags, fd, 0) }?;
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

    /// Shows a copy of `file`, from `file_offset` on, in the whole pages within `offsets`. Returns those pages.
    ///
    /// It fails with [`Error::InvalidRange`] if there are none, they begin no page of the file, or the file is too short.
    pub fn map_privately(
        &self,
        offsets: Range<usize>,
        file: &File,
        file_offset: u64,
    ) -> Result<Range<usize>> {
        let pages = offsets.start.next_multiple_of(page_size())..offsets.end - offsets.end % page_size();
        let from = (file_offset as usize).saturating_add(pages.start - offsets.start);
        let is_in_file =
            from.saturating_add(pages.len()) as u64 <= file.metadata().map_err(Error::Map)?.len();
        if pages.is_empty() || pages.end > self.bytes || !from.is_multiple_of(page_size()) || !is_in_file {
            return Err(Error::InvalidRange);
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_NORESERVE | MAP_FIXED;
        // SAFETY: the range lies within this reservation, into which no Rust reference points.
        unsafe { mmap(self.start + pages.start, pages.len(), READ_WRITE, flags, file.as_raw_fd(), from) }?;
        Ok(pages)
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
        unsafe { mmap(self.start + offset, bytes, protection, flags | MAP_FIXED, fd, 0) }.map(drop)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is this reservation's own.
        unsafe { libc::syscall(libc::SYS_munmap, self.start, self.bytes) };
    }
}
