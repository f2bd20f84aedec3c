//! Copies a process's output from a pipe into a log.

use std::io::{self, PipeReader, Read, Write};

use rankle_protocol::capture::Capture;
use rustix::event::{PollFd, PollFlags};

pub struct Stream {
    pipe: Option<PipeReader>,
    log: Capture,
    /// How many lines have gone into the log.
    pub lines: usize,
}

impl Stream {
    pub fn new(pipe: PipeReader, log: Capture) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self { pipe: Some(pipe), log, lines: 0 })
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    pub fn poll_fd(&self) -> Option<PollFd<'_>> {
        self.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN))
    }

    /// Stores what the pipe holds. It returns even if the writer never pauses.
    pub fn drain(&mut self) -> io::Result<()> {
        const LARGEST_PIPE: usize = 1 << 20;
        let mut chunk = [0; 1 << 16];
        for _ in 0..LARGEST_PIPE / chunk.len() {
            let Some(pipe) = &mut self.pipe else { break };
            match pipe.read(&mut chunk) {
                Ok(0) => self.pipe = None,
                Ok(length) => {
                    self.lines += chunk[..length].iter().filter(|byte| **byte == b'\n').count();
                    self.log.write_all(&chunk[..length])?;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
