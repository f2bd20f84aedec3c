//! Events that several processes record and wait for.
//!
//! A recording that has not happened yet is an empty file in the ledger, named `EVENT.SESSION.NUMBER`. So an event
//! costs no descriptor or mapping, and a wait is for the recordings of that moment, not for later ones.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::AtPath;
use crate::folder::EVENTS;
use crate::table::Table;
use crate::{KernelFault, Ledger, Progress, Result, Session, Task, Work};

/// Names an event to all processes of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct SharedEvent {
    session: u64,
    number: u64,
}

/// The task that waits for the recordings of a [`SharedEvent`] that were pending when it was made.
#[derive(Debug)]
pub struct PendingRecordings {
    ledger: Ledger,
    /// Each file, with the session that made it.
    files: Vec<(PathBuf, u64)>,
}

fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl SharedEvent {
    /// Makes an event that has never been recorded.
    pub fn new(session: &Session) -> Self {
        Self { session: session.number(), number: next_number() }
    }

    /// Makes the event pending until the result has had its turn on a stream.
    pub fn record(self, session: &Session) -> Result<Work> {
        let name = format!("{}{}.{}", self.prefix(), session.number(), next_number());
        let path = session.ledger().folder.0.join(EVENTS).join(name);
        File::create(&path).at(&path)?;
        Ok(Work::bookkeeping(|| _ = fs::remove_file(path)))
    }

    /// The recordings that have not happened yet, if there are any.
    pub fn pending(self, ledger: &Ledger) -> Result<Option<PendingRecordings>> {
        let (folder, prefix) = (ledger.folder.0.join(EVENTS), self.prefix());
        let files = fs::read_dir(&folder).at(&folder)?.flatten().filter_map(|file| {
            let session =
                file.file_name().to_str()?.strip_prefix(&prefix)?.split_once('.')?.0.parse().ok()?;
            Some((file.path(), session))
        });
        let pending = PendingRecordings { ledger: ledger.clone(), files: files.collect() };
        Ok(pending.remain().then_some(pending))
    }

    fn prefix(self) -> String {
        format!("{}-{}.", self.session, self.number)
    }
}

impl PendingRecordings {
    /// The work of a process that has died is over.
    fn remain(&self) -> bool {
        let is_alive = |session| Table::lock(&self.ledger.folder)?.is_alive(session);
        self.files.iter().any(|(path, session)| path.exists() && is_alive(*session).unwrap_or(false))
    }
}

impl Task for PendingRecordings {
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>> {
        Ok(if self.remain() { Progress::Waiting } else { Progress::Done })
    }
}
