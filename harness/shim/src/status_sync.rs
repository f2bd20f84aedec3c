//! Keeps the harness informed of a rank on another node.
//!
//! The harness sees only the shared folder, and changes to a mapped file do not reach other nodes. So the rank
//! supervisor regularly writes a copy of the journal there, and looks there for the end of the job.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rankle_protocol::call::DeclaredCalls;
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::{JobDir, RankDir, write_json};
use rankle_protocol::node::{DOES_NOT_SEE, HAS_NO_DEVICE, Remote, Status, refresh};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;
use rustix::process::{Pid, Signal};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(190);
/// How long the launcher has to end a rank once its job is over, before the rank supervisor does.
const LAUNCHER_GRACE: Duration = Duration::from_secs(10);

pub struct StatusSync<'a> {
    job: &'a JobDir,
    folder: RankDir,
    journal: Journal,
    declared: &'a DeclaredCalls,
    published: Option<Instant>,
    stopped: Option<Instant>,
}

impl<'a> StatusSync<'a> {
    pub fn new(job: &'a JobDir, plan: &'a Plan, rank: Rank) -> Result<Self> {
        let folder = job.rank(rank);
        let journal = Journal::open(&folder.journal()).context("cannot map the rank's journal")?;
        Ok(Self { job, folder, journal, declared: &plan.interception.calls, published: None, stopped: None })
    }

    /// Publishes the status if that is due. Returns true if the job is over and the launcher has failed to end the
    /// rank.
    pub fn tick(&mut self, rank: Pid) -> Result<bool> {
        if self.published.is_some_and(|time| time.elapsed() < PUBLISH_INTERVAL) {
            return Ok(false);
        }
        // Refresh this node's view of the exchange folder, where the rank's program waits for files.
        refresh(&self.job.exchange());
        match self.stopped {
            // Stop the rank instead of killing it. Ranks on other nodes learn of the end later, and would report a
            // lost peer.
            None if is_over(self.job) => {
                let _ = rustix::process::kill_process_group(rank, Signal::STOP);
                self.stopped = Some(Instant::now());
                self.published = self.stopped;
            }
            None => self.publish(false)?,
            Some(since) if since.elapsed() > LAUNCHER_GRACE => return Ok(true),
            Some(_) => self.publish(true)?,
        }
        Ok(false)
    }

    pub fn publish(&mut self, is_last: bool) -> Result<()> {
        if is_last {
            flush(&self.folder.0).context("cannot write the rank's files out")?;
        }
        // The wait is read last, so that it is never that of an earlier position.
        let (steps, position, wait) =
            (self.journal.steps(), self.journal.position(self.declared), self.journal.wait());
        let status = Status { steps, wait, position, is_last };
        write_json(&self.folder.status(), &status).context("cannot publish the rank's status")?;
        self.published = Some(Instant::now());
        Ok(())
    }
}

/// Whether the harness has ended the job, or has gone and removed the job's folder.
pub fn is_over(job: &JobDir) -> bool {
    refresh(&job.0);
    job.over().exists() || job.plan().try_exists().is_ok_and(|exists| !exists)
}

/// Checks that this node has what the job needs, since the loader ignores a preload that is not there.
pub fn check_node(remote: &Remote, node: &str) -> Result<()> {
    for path in &remote.shared {
        ensure!(path.exists(), "{node} {DOES_NOT_SEE} {}", path.display());
    }
    if let Some(driver) = &remote.driver {
        ensure!(driver.exists(), "{node} {HAS_NO_DEVICE}: {} is not there", driver.display());
    }
    Ok(())
}

fn flush(folder: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            File::open(entry.path())?.sync_data()?;
        }
    }
    Ok(())
}
