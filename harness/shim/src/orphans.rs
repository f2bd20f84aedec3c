//! Processes of a rank that outlive their parents, and so become the rank supervisor's children.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rankle_protocol::event::{Event, EventLog};
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::RankDir;
use rustix::process::{Pid, WaitOptions};

/// Reaps the orphans that have ended, and records those that failed. The rank's `first` process is left alone.
pub fn reap(first: Pid, folder: &RankDir, events: &EventLog) {
    while let Some(orphan) = ended_child().filter(|child| *child != first) {
        let Ok(Some((_, status))) = rustix::process::waitpid(Some(orphan), WaitOptions::NOHANG) else {
            return;
        };
        let id = orphan.as_raw_nonzero().get() as u32;
        let called = File::open(folder.journal()).is_ok_and(|journal| Journal::has_caller(&journal, id));
        // A SIGKILL comes from our own clean-up, or from the death of the orphan's parent.
        let status =
            Some(ExitStatus::from_raw(status.as_raw())).filter(|it| it.signal() != Some(libc::SIGKILL));
        status.and_then(|status| Event::of_child(status, called)).inspect(|event| events.emit(event));
    }
}

/// Returns a child that has ended, without reaping it.
fn ended_child() -> Option<Pid> {
    // SAFETY: all zeros is valid for the details, which keep a process id of 0 if no child has ended.
    unsafe {
        let mut details: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut details, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        Pid::from_raw(details.si_pid())
    }
}
