//! Moving bytes to, from and within device memory.
//!
//! Copies read and write device memory as a file, not through a mapping. So they add nothing to a
//! rank's resident size, and a full disk is an error instead of a `SIGBUS`.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::AtPath;
use crate::folder::open_existing;
use crate::reservation::page_size;
use crate::{Error, Reservation, Result};

/// The most that a fill writes at a time.
const FILL_BYTES: usize = 64 << 10;

/// A checked range of memory, from [`Memory::span`](crate::Memory::span). It borrows nothing, so a
/// driver need not hold its lock while it copies, and it keeps the driver's memory alive even if that is freed.
#[derive(Debug)]
pub struct Span {
    place: Place,
    bytes: usize,
    /// What keeps the memory alive.
    _owner: Option<Arc<dyn Debug + Send + Sync>>,
}

#[derive(Debug)]
enum Place {
    Host(usize),
    Device { contents: PathBuf, offset: usize },
}

/// A [`Span`] that the CPU can use until this is dropped.
#[derive(Debug)]
pub struct Mapped {
    start: usize,
    _span: Span,
    _mapping: Option<Reservation>,
}

impl Mapped {
    /// Where the span's first byte is.
    pub fn start(&self) -> usize {
        self.start
    }
}

impl Span {
    /// A range of this process's own memory, which the span does not keep.
    pub fn host(address: usize, bytes: usize) -> Result<Self> {
        if address == 0 || address.checked_add(bytes).is_none() {
            return Err(Error::InvalidAddress);
        }
        let place = Place::Host(address);
        Ok(Self { place, bytes, _owner: None })
    }

    pub(crate) fn device(contents: PathBuf, offset: usize, bytes: usize) -> Self {
        let place = Place::Device { contents, offset };
        Self { place, bytes, _owner: None }
    }

    /// The size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Maps the span for a kernel, which shares it with other processes' kernels while they run.
    pub fn map(self) -> Result<Mapped> {
        let (start, mapping) = match &self.place {
            &Place::Host(start) => (start, None),
            Place::Device { contents, offset } => {
                let (file, into_page) = (open_existing(contents)?, offset % page_size());
                take_disk_space(&file, *offset, self.bytes).at(contents)?;
                let mapping = Reservation::part_of(&file, offset - into_page, into_page + self.bytes)?;
                (mapping.start() + into_page, Some(mapping))
            }
        };
        Ok(Mapped { start, _span: self, _mapping: mapping })
    }

    /// Makes the span keep `owner` until it is dropped.
    pub(crate) fn keeping(self, owner: Arc<dyn Debug + Send + Sync>) -> Self {
        Self { _owner: Some(owner), ..self }
    }

    /// A part of the span, which must lie within it. It keeps nothing alive.
    pub(crate) fn part(&self, skipped: usize, bytes: usize) -> Self {
        match &self.place {
            Place::Host(start) => Self { place: Place::Host(start + skipped), bytes, _owner: None },
            Place::Device { contents, offset } => Self::device(contents.clone(), offset + skipped, bytes),
        }
    }

    /// Copies `source`, which must be of the same size, here.
    ///
    /// # Safety
    /// A span in host memory must be valid for this read or write.
    pub unsafe fn copy_from(&self, source: &Span) -> Result<()> {
        let bytes = self.bytes;
        if bytes != source.bytes {
            return Err(Error::InvalidRange);
        }
        match (&self.place, &source.place) {
            (&Place::Host(to), &Place::Host(from)) => {
                // SAFETY: the caller vouches for both ranges, and they may overlap.
                unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
                Ok(())
            }
            (&Place::Host(to), Place::Device { contents, offset }) => {
                repeat(contents, *offset, bytes, |fd, done| {
                    // SAFETY: the caller vouches for the range.
                    unsafe { libc::read(fd, (to + done) as _, bytes - done) }
                })
            }
            (Place::Device { contents, offset }, &Place::Host(from)) => {
                repeat(contents, *offset, bytes, |fd, done| {
                    // SAFETY: the caller vouches for the range.
                    unsafe { libc::write(fd, (from + done) as _, bytes - done) }
                })
            }
            (Place::Device { contents, offset }, Place::Device { contents: from, offset: start }) => {
                let mut source = open_at(from, *start)?.take(bytes as u64);
                io::copy(&mut source, &mut open_at(contents, *offset)?).map(drop).at(contents)
            }
        }
    }

    /// Repeats `pattern` over the span, whose size must be a multiple of the pattern's.
    ///
    /// # Safety
    /// A span in host memory must be valid for writing.
    pub unsafe fn fill(&self, pattern: &[u8]) -> Result<()> {
        if self.bytes.checked_rem(pattern.len()) != Some(0) {
            return Err(Error::InvalidRange);
        }
        if self.bytes == 0 {
            return Ok(());
        }
        let block = pattern.repeat(self.bytes.min(FILL_BYTES).div_ceil(pattern.len()));
        let rest = |done: usize| {
            let block = &block[done % block.len()..];
            &block[..block.len().min(self.bytes - done)]
        };
        match &self.place {
            Place::Host(start) => {
                for done in (0..self.bytes).step_by(block.len()) {
                    let (piece, to) = (rest(done), (start + done) as *mut u8);
                    // SAFETY: the caller vouches for the span, and `piece` ends within it.
                    unsafe { to.copy_from(piece.as_ptr(), piece.len()) };
                }
                Ok(())
            }
            Place::Device { contents, offset } => {
                let zeros = pattern.iter().all(|&byte| byte == 0);
                if zeros && punch_hole(&open_existing(contents)?, *offset, self.bytes) {
                    return Ok(());
                }
                repeat(contents, *offset, self.bytes, |fd, done| {
                    let piece = rest(done);
                    // SAFETY: `piece` is a live slice.
                    unsafe { libc::write(fd, piece.as_ptr().cast(), piece.len()) }
                })
            }
        }
    }
}

fn open_at(contents: &Path, offset: usize) -> Result<File> {
    let mut file = open_existing(contents)?;
    file.seek(SeekFrom::Start(offset as u64)).at(contents)?;
    Ok(file)
}

/// Fills the holes of a range, so that a full disk shows here and not when the mapping is written.
fn take_disk_space(file: &File, offset: usize, bytes: usize) -> io::Result<()> {
    // SAFETY: the descriptor is open, and no memory is involved.
    let taken = unsafe { libc::fallocate(file.as_raw_fd(), 0, offset as _, bytes as _) == 0 };
    let error = io::Error::last_os_error();
    let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    // Some file systems cannot do this, and the mapping works all the same.
    if !taken && is_full { Err(error) } else { Ok(()) }
}

/// Zeroes a range by punching a hole, so that clearing a whole allocation takes no disk space.
fn punch_hole(file: &File, offset: usize, bytes: usize) -> bool {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open, and no memory is involved.
    unsafe { libc::fallocate(file.as_raw_fd(), mode, offset as _, bytes as _) == 0 }
}

/// Calls `step` with the descriptor and the bytes done until all are. The kernel is given the
/// program's pointer as it is, so that a bad one is an error.
fn repeat(contents: &Path, offset: usize, bytes: usize, step: impl Fn(i32, usize) -> isize) -> Result<()> {
    let file = open_at(contents, offset)?;
    let mut done = 0;
    while done < bytes {
        match step(file.as_raw_fd(), done) {
            0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof)).at(contents),
            moved @ 1.. => done += moved as usize,
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error if error.raw_os_error() == Some(libc::EFAULT) => {
                    return Err(Error::InvalidAddress);
                }
                error => return Err(error).at(contents),
            },
        }
    }
    Ok(())
}
