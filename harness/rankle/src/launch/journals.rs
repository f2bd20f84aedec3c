//! How the harness sees where the ranks are: in their journals, or from another node in copies of those.

use std::time::{Duration, Instant};

use rankle_protocol::call::DeclaredCalls;
use rankle_protocol::event::EndedBy;
use rankle_protocol::journal::{Journal, Position, Wait};
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::node::{Status, refresh};
use rankle_protocol::plan::Plan;

use crate::{Rank, RankRecord};

/// How long rank supervisors get to stop their ranks and flush their files. A node that is down never does.
const FLUSH_GRACE: Duration = Duration::from_secs(5);

pub struct Journals {
    pub view: View,
    pub declared: DeclaredCalls,
}

pub enum View {
    Mapped(Vec<Journal>),
    /// The latest copy of each rank's journal.
    Published(Vec<Option<Status>>),
}

impl Journals {
    pub fn new(journals: Vec<Journal>, plan: &Plan) -> Self {
        let view = if plan.remote.is_some() {
            View::Published(vec![None; journals.len()])
        } else {
            View::Mapped(journals)
        };
        Self { view, declared: plan.interception.calls.clone() }
    }

    /// How many ranks there are, with those that have been spawned.
    pub fn count(&self) -> u32 {
        match &self.view {
            View::Mapped(journals) => journals.len() as u32,
            View::Published(copies) => copies.len() as u32,
        }
    }

    /// Adds the next process that a rank has spawned, if it has started.
    pub fn find_spawned(&mut self, job: &JobDir) -> Option<Rank> {
        let rank = Rank(self.count());
        let folder = job.rank(rank);
        match &mut self.view {
            View::Mapped(journals) => {
                // Open only what the shim has created, since untrusted code could put links there.
                let is_laid_out =
                    folder.started().exists() && !folder.0.is_symlink() && !folder.journal().is_symlink();
                journals.push(is_laid_out.then(|| Journal::open(&folder.journal()).ok())??);
            }
            View::Published(copies) => {
                refresh(&job.0);
                copies.push(Some(read_json(&folder.status()).ok()?));
            }
        }
        Some(rank)
    }

    /// Fetches what `ranks` have written on other nodes since the last time.
    pub fn catch_up(&mut self, job: &JobDir, ranks: &[Rank]) {
        let View::Published(copies) = &mut self.view else { return };
        for rank in ranks {
            let (folder, copy) = (job.rank(*rank), &mut copies[rank.0 as usize]);
            refresh(&folder.0);
            *copy = read_json(&folder.status()).ok().or(copy.take());
        }
    }

    /// How long `rank` has been waiting. Its supervisor measures that, so a slow file system or a silent node cannot
    /// look like a hang.
    pub fn wait(&self, rank: Rank) -> Wait {
        match &self.view {
            View::Mapped(journals) => journals[rank.0 as usize].wait(),
            View::Published(copies) => copies[rank.0 as usize].as_ref().map(|it| it.wait).unwrap_or_default(),
        }
    }

    pub fn position(&self, job: &JobDir, rank: Rank) -> Position {
        let latest = match &self.view {
            View::Mapped(journals) => return journals[rank.0 as usize].position(&self.declared),
            View::Published(copies) => copies[rank.0 as usize].as_ref(),
        };
        // Slurm kills a rank supervisor with its rank, and the journal then arrives without a last copy.
        let is_newer = |journal: &Journal| latest.is_none_or(|it| !it.is_last && journal.steps() >= it.steps);
        match Journal::open(&job.rank(rank).journal()).ok().filter(is_newer) {
            Some(journal) => journal.position(&self.declared),
            None => latest.map(|status| status.position.clone()).unwrap_or_default(),
        }
    }

    /// Asks the supervisors on other nodes to stop their live ranks, and waits until the ranks' files have arrived.
    pub fn stop_and_collect(&mut self, job: &JobDir, ranks: &mut [RankRecord]) {
        if matches!(self.view, View::Mapped(_)) || std::fs::write(job.over(), "").is_err() {
            return;
        }
        let is_live = |rank: &RankRecord| rank.started && rank.exit.by == EndedBy::Harness;
        let mut awaited = Vec::from_iter(ranks.iter().filter(|rank| is_live(rank)).map(|it| it.rank));
        let start = Instant::now();
        while !awaited.is_empty() && start.elapsed() < FLUSH_GRACE {
            std::thread::sleep(Duration::from_millis(50));
            self.catch_up(job, &awaited);
            if let View::Published(copies) = &self.view {
                awaited.retain(|rank| !copies[rank.0 as usize].as_ref().is_some_and(|it| it.is_last));
            }
        }
        ranks
            .iter_mut()
            .filter(|rank| is_live(rank))
            .for_each(|it| it.position = self.position(job, it.rank));
    }
}
