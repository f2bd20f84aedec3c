//! One opening of a render node, which all duplicates of its descriptor share.

use std::os::fd::{AsRawFd, RawFd};

use crate::abi::Result;
use crate::nodes::Node;
use crate::process::Process;

/// An opening is named by a number that is kept as its file offset, and it locks the byte there. So it is known under
/// any descriptor, and Linux says when the last of those is closed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrmFile {
    minor: u32,
    number: i64,
}

impl DrmFile {
    /// The opening of `node` that `descriptor` has.
    pub fn of(process: &Process, node: Node, descriptor: RawFd) -> Result<Self> {
        // Two threads must not both number it.
        let _guard = process.memory();
        // SAFETY: the call takes no pointer.
        let seek = |offset, from| unsafe { libc::lseek(descriptor, offset, from) };
        let mut file = Self { minor: node.numbers().1, number: seek(0, libc::SEEK_CUR) };
        if file.number == 0 {
            file.number = seek(process.session.unique_number()? as i64, libc::SEEK_SET);
            file.lock(descriptor, libc::F_OFD_SETLK, libc::F_RDLCK)?;
        }
        Ok(file)
    }

    /// Whether this was an opening of `node`, and is over.
    pub fn is_closed(self, node: Node) -> bool {
        let test = || self.lock(node.open()?.as_raw_fd(), libc::F_OFD_GETLK, libc::F_WRLCK);
        node.numbers().1 == self.minor && test() == Ok(libc::F_UNLCK)
    }

    fn lock(self, descriptor: RawFd, command: i32, kind: i32) -> Result<i32> {
        let mut lock =
            libc::flock { l_type: kind as _, l_whence: 0, l_start: self.number, l_len: 1, l_pid: 0 };
        // SAFETY: `lock` outlives the call.
        match unsafe { libc::fcntl(descriptor, command, &raw mut lock) } {
            0 => Ok(lock.l_type.into()),
            _ => Err(std::io::Error::last_os_error().into()),
        }
    }
}
