//! The ioctls. Their numbers and arguments are those of Linux's `kfd_ioctl.h`, `drm.h` and `amdgpu_drm.h`.

mod drm;
mod drm_info;
mod events;
mod kfd;
mod memory;
mod queues;
mod sharing;

use std::fmt::Display;
use std::os::fd::RawFd;

use rankle_device_model::ffi::note_unsupported;

use crate::abi::{BAD_DESCRIPTOR, Errno, INVALID, Plain, Result, UserArray};
use crate::nodes::Node;
use crate::process::Process;

const KFD: u8 = b'K';
const DRM: u8 = b'd';

/// The bit of a request which says that the kernel writes its argument.
const GIVES_RESULT: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Request {
    code: u32,
    argument: usize,
}

impl Request {
    /// # Safety
    /// The two must be what a program has passed to `ioctl`.
    pub unsafe fn new(code: u32, argument: usize) -> Self {
        Self { code, argument }
    }

    pub fn is_for_gpu(self) -> bool {
        matches!(self.family(), KFD | DRM)
    }

    fn family(self) -> u8 {
        (self.code >> 8) as u8
    }

    fn number(self) -> u8 {
        self.code as u8
    }

    /// Calls `answer` with the argument. Structs have grown over the releases, so as in Linux only as much is read and
    /// written as both sides know, and the rest is zero.
    fn with<T: Plain>(self, answer: impl FnOnce(&mut T) -> Result) -> Result {
        let known = size_of::<T>().min(self.code as usize >> 16 & 0x3fff);
        let (mut argument, bytes) = (T::zeroed(), self.array_at::<u8>(0));
        for (index, byte) in argument.bytes()[..known].iter_mut().enumerate() {
            *byte = bytes.read(index)?;
        }
        let result = answer(&mut argument);
        if self.code & GIVES_RESULT != 0 {
            bytes.write_all(argument.bytes()[..known].iter().copied())?;
        }
        result
    }

    /// The array that begins within the argument.
    fn array_at<T: Plain>(self, offset: usize) -> UserArray<T> {
        // SAFETY: the address is the program's argument.
        unsafe { UserArray::new(if self.argument == 0 { 0 } else { self.argument + offset }) }
    }
}

pub fn answer(node: Node, descriptor: RawFd, request: Request) -> Result {
    let answer = || match (node, request.family()) {
        (Node::Kfd, KFD) if !claim(descriptor) => Err(BAD_DESCRIPTOR),
        (Node::Kfd, KFD) => kfd::answer(Process::start()?, request),
        (Node::Drm { device, .. }, DRM) => drm::answer(Process::start()?, device, node, descriptor, request),
        _ => Err(Errno(libc::ENOTTY)),
    };
    std::panic::catch_unwind(answer).unwrap_or_else(|_| std::process::abort())
}

/// Whether an opening of `/dev/kfd` is this process's, which it becomes by its first use. A forked child must open its own.
fn claim(descriptor: RawFd) -> bool {
    // SAFETY: the call takes no pointer.
    let seek = |offset, from| unsafe { libc::lseek(descriptor, offset, from) };
    // All copies of a descriptor share its offset, so that is where the owner is noted.
    let pid = std::process::id().into();
    match seek(0, libc::SEEK_CUR) {
        0 => seek(pid, libc::SEEK_SET) == pid,
        owner => owner == pid,
    }
}

/// Refuses what is not modelled, and names it in the ledger.
fn refuse<T>(what: impl Display) -> Result<T> {
    note_unsupported(&what.to_string());
    Err(INVALID)
}
