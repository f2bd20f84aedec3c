//! Reports after each round what has changed.
//!
//! Whoever ends a round notes that in the rank's journal, and each process reports at its next hooked call. Nothing can
//! have changed in between, so this works alike for all kinds of rounds, and in the processes that a rank starts.
//! The report goes straight into a file, so a process that is killed has lost one round at most.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::journal::Journal;
use rankle_protocol::layout::JobDir;
use rankle_protocol::trace::Report;

use crate::raw_file::RawFile;
use crate::{arena, guard, sites};

struct Rank {
    journal: Journal,
    trace: CString,
}

static RANK: OnceLock<Rank> = OnceLock::new();
/// The last round whose end has been reported.
static REPORTED: AtomicU32 = AtomicU32::new(0);

/// Joins the job, if this process is part of one.
pub fn start() -> Option<()> {
    let folder = JobDir::of_this_rank().map(|(job, rank)| job.rank(rank))?;
    let trace = CString::new(folder.trace().into_os_string().into_vec()).ok()?;
    RANK.set(Rank { journal: Journal::open(&folder.journal()).ok()?, trace }).ok()
}

pub fn publish_own_memory() {
    if let Some(rank) = RANK.get() {
        rank.journal.publish_tracer_memory(guard::process(), arena::bytes_mapped() as u64);
    }
}

/// Must be called before holdings change.
#[inline(always)]
pub fn report_if_due() {
    if let Some(rank) = RANK.get().filter(|it| it.journal.round_end().round != REPORTED.load(Relaxed)) {
        guard::enter(|| report(rank));
    }
}

#[cold]
fn report(rank: &Rank) -> Option<()> {
    let (end, process) = (rank.journal.round_end(), guard::process());
    let before = Some(REPORTED.swap(end.round, Relaxed)).filter(|before| *before != end.round)?;
    publish_own_memory();
    if before == 0 {
        // Start-up is most of all sites, and what it holds is only the level that growth is measured from.
        sites::forget_changes();
        return None;
    }
    // The file is not kept open, since the program may count its descriptors or close them all.
    let file = RawFile::open(&rank.trace, libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND)?;
    let is_child = ![0, process].contains(&end.process);
    sites::report_changes(&Report { process, is_child, round: before + 1, ..Report::default() }, |report| {
        file.write((serde_json::to_string(report).unwrap_or_default() + "\n").as_bytes());
    });
    Some(())
}
