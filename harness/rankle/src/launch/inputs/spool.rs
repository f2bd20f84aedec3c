//! Keeps what jobs have read of rankle's own standard input, so that each later job gets the same.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use crate::{Error, Result};

/// The capacity of a pipe.
const CHUNK: usize = 64 << 10;
/// A longer input is not kept at all.
const MOST_KEPT: usize = 64 << 20;

static SPOOL: LazyLock<Mutex<Spool>> = LazyLock::new(Mutex::default);

pub enum Chunk {
    Data(Vec<u8>),
    End,
}

#[derive(Default)]
pub struct Spool {
    bytes: Vec<u8>,
    /// How many bytes before `bytes` were dropped.
    dropped: usize,
    /// How many of the bytes were only peeked at, and are still in the pipe.
    peeked: usize,
    has_ended: bool,
    /// Whether a job has read any of the input.
    is_wanted: bool,
    /// The FIFOs into which the first bytes were put, and how many.
    offers: Vec<(Weak<File>, usize)>,
}

impl Spool {
    pub fn get() -> MutexGuard<'static, Self> {
        SPOOL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn check_repeatable(&self) -> Result<()> {
        match self.dropped {
            0 => Ok(()),
            _ => Err(Error::Program(
                "a piped input of more than 64 MiB cannot be given to a second job; redirect it from a file"
                    .into(),
            )),
        }
    }

    /// Notes that `fifo` was given the first `length` bytes.
    pub fn offer(&mut self, fifo: &Arc<File>, length: usize) {
        self.offers.retain(|(fifo, _)| fifo.strong_count() > 0);
        self.offers.push((Arc::downgrade(fifo), length));
    }

    /// Whether any job has begun to read.
    pub fn is_wanted(&mut self) -> bool {
        let is_read = |(fifo, length): &(Weak<File>, usize)| {
            let unread = fifo.upgrade().and_then(|fifo| rustix::io::ioctl_fionread(&*fifo).ok());
            unread.is_some_and(|unread| unread < *length as u64)
        };
        self.is_wanted = self.is_wanted || self.offers.iter().any(is_read);
        self.is_wanted
    }

    /// How much jobs were given, and those bytes if they are all kept. `None` if no job has read any.
    pub fn content(&mut self) -> Option<(u64, Option<&[u8]>)> {
        let length = (self.dropped + self.bytes.len()) as u64;
        self.is_wanted().then_some((length, (self.dropped == 0).then_some(&self.bytes[..])))
    }

    /// What follows `position`, or `None` if nothing has arrived yet. An input that is still empty at `deadline` ends.
    pub fn chunk_at(&mut self, position: usize, deadline: Instant) -> Option<Chunk> {
        let length = self.dropped + self.bytes.len();
        if position >= length && !self.has_ended {
            if self.bytes.len() >= MOST_KEPT {
                (self.dropped, self.bytes) = (length, Vec::new());
            }
            match self.fetch(length) {
                Err(error)
                    if [io::ErrorKind::WouldBlock, io::ErrorKind::Interrupted].contains(&error.kind()) =>
                {
                    self.has_ended = length == 0 && Instant::now() >= deadline;
                    return None;
                }
                Ok(bytes) if !bytes.is_empty() => self.bytes.extend(bytes),
                _ => self.has_ended = true,
            }
        }
        let rest =
            position.checked_sub(self.dropped).and_then(|start| self.bytes.get(start..)).unwrap_or_default();
        Some(if rest.is_empty() { Chunk::End } else { Chunk::Data(rest[..rest.len().min(CHUNK)].to_vec()) })
    }

    /// The bytes of standard input that follow the first `length`. It never waits.
    fn fetch(&mut self, length: usize) -> io::Result<Vec<u8>> {
        // `io::stdin` would read ahead.
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut bytes = vec![0; CHUNK];
        let count = if input.metadata()?.is_file() {
            // Do not move the file position, since a shell loop may read from the same file.
            let start = input.stream_position()?;
            input.read_at(&mut bytes, start + length as u64)?
        } else {
            if self.peeked > 0 && is_ready(&input) {
                self.peeked -= input.read(&mut bytes[..self.peeked])?;
            }
            if self.peeked > 0 || !is_ready(&input) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            match (length == 0).then(|| peek(&input, &mut bytes)) {
                Some(Ok(count)) => {
                    self.peeked = count;
                    count
                }
                _ => input.read(&mut bytes)?,
            }
        };
        bytes.truncate(count);
        Ok(bytes)
    }
}

/// Whether reading `input` would return at once.
fn is_ready(input: &File) -> bool {
    let mut source = libc::pollfd { fd: input.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&mut source, 1, 0) > 0 }
}

/// Reads from `pipe`, and leaves the bytes in it. It fails for any other kind of file.
fn peek(pipe: &File, bytes: &mut [u8]) -> io::Result<usize> {
    let (mut copy, writer) = io::pipe()?;
    // SAFETY: it takes no pointers, and both descriptors are open.
    let copied =
        unsafe { libc::tee(pipe.as_raw_fd(), writer.as_raw_fd(), bytes.len(), libc::SPLICE_F_NONBLOCK) };
    let count = usize::try_from(copied).map_err(|_| io::Error::last_os_error())?;
    copy.read_exact(&mut bytes[..count]).map(|()| count)
}
