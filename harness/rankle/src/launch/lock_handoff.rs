//! Keeps a job's locks held until its ranks have gone, even if the harness is killed first.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

/// Returns a socket to use as the job supervisor's standard output, with `locks` queued in it as SCM_RIGHTS.
///
/// The supervisor prints and reads nothing there. So the locks last as long as it does, or the engine that runs it,
/// and no rank inherits them.
pub fn stdout_holding(locks: &[File]) -> io::Result<Stdio> {
    if locks.is_empty() {
        return Ok(Stdio::null());
    }
    let (ours, theirs) = UnixStream::pair()?;
    let descriptors = Vec::from_iter(locks.iter().map(AsFd::as_fd));
    let message = SendAncillaryMessage::ScmRights(&descriptors);
    let mut space = vec![MaybeUninit::uninit(); message.size()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(message);
    sendmsg(ours, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(OwnedFd::from(theirs).into())
}
