//! How the harness sees where the ranks are: in their journals, or from another node in copies of those.

use std::time::{Duration, Instant};

use rankle_protocol::event::EndedBy;
use rankle_protocol::journal::{Journal, Position, Pulse};
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::node::{Status, refresh, share_of_machine};

use crate::{Rank, RankRecord};

/// For keepers to stop their ranks and write their files out. A node that is down never does.
const FLUSH_GRACE: Duration = Duration::from_secs(5);

pub enum Journals {
    Mapped(Vec<Journal>),
    Published(Vec<Inbox>),
}

#[derive(Default)]
pub struct Inbox {
    latest: Option<Status>,
    /// The beat that was last taken as evidence.
    used: u64,
}

impl Journals {
    pub fn new(journals: Vec<Journal>, is_remote: bool) -> Self {
        if is_remote {
            Self::Published(journals.iter().map(|_| Inbox::default()).collect())
        } else {
            Self::Mapped(journals)
        }
    }

    /// Fetches what `ranks` have written on other nodes since the last time.
    pub fn catch_up(&mut self, job: &JobDir, ranks: &[Rank]) {
        let Self::Published(inboxes) = self else { return };
        for rank in ranks {
            let (folder, inbox) = (job.rank(*rank), &mut inboxes[rank.0 as usize]);
            refresh(&folder.0);
            inbox.latest = read_json(&folder.status()).ok().or(inbox.latest.take());
        }
    }

    /// The pulses of `ranks`, and what a second is worth to them. `None` until there is news of each:
    /// a slow file system or a silent node is no hang.
    pub fn pulses(&mut self, ranks: &[Rank]) -> Option<(Vec<Pulse>, f64)> {
        let places = ranks.iter().map(|rank| rank.0 as usize);
        let inboxes = match self {
            Self::Mapped(journals) => {
                return Some((places.map(|place| journals[place].pulse()).collect(), share_of_machine()));
            }
            Self::Published(inboxes) => inboxes,
        };
        let news = places.clone().map(|place| {
            let Inbox { latest, used } = &inboxes[place];
            latest.as_ref().filter(|status| status.beat > *used).map(|it| (it.beat, it.pulse, it.share))
        });
        let news: Vec<_> = news.collect::<Option<_>>()?;
        places.zip(&news).for_each(|(place, (beat, ..))| inboxes[place].used = *beat);
        Some((news.iter().map(|it| it.1).collect(), news.iter().map(|it| it.2).fold(1.0, f64::min)))
    }

    pub fn position(&self, job: &JobDir, rank: Rank) -> Position {
        let latest = match self {
            Self::Mapped(journals) => return journals[rank.0 as usize].position(),
            Self::Published(inboxes) => inboxes[rank.0 as usize].latest.as_ref(),
        };
        // Slurm kills a keeper with its rank, and the journal then arrives without a last copy.
        let is_newer = |journal: &Journal| {
            latest.is_none_or(|it| !it.is_last && journal.pulse().steps >= it.pulse.steps)
        };
        match Journal::open(&job.rank(rank).journal()).ok().filter(is_newer) {
            Some(journal) => journal.position(),
            None => latest.map(|status| status.position.clone()).unwrap_or_default(),
        }
    }

    /// Has the keepers of live ranks on other nodes stop them, and waits until their files are here.
    pub fn bring_home(&mut self, job: &JobDir, ranks: &mut [RankRecord]) {
        if matches!(self, Self::Mapped(_)) || std::fs::write(job.over(), "").is_err() {
            return;
        }
        let is_live = |rank: &RankRecord| rank.started && rank.exit.by == EndedBy::Harness;
        let mut awaited = Vec::from_iter(ranks.iter().filter(|rank| is_live(rank)).map(|it| it.rank));
        let start = Instant::now();
        while !awaited.is_empty() && start.elapsed() < FLUSH_GRACE {
            std::thread::sleep(Duration::from_millis(50));
            self.catch_up(job, &awaited);
            if let Self::Published(inboxes) = self {
                awaited.retain(|rank| !inboxes[rank.0 as usize].latest.as_ref().is_some_and(|it| it.is_last));
            }
        }
        ranks
            .iter_mut()
            .filter(|rank| is_live(rank))
            .for_each(|it| it.position = self.position(job, it.rank));
    }
}

#[cfg(test)]
mod tests {
    use rankle_protocol::layout::write_json;

    use super::*;

    #[test]
    fn a_copy_counts_once_and_only_with_news_of_every_rank() {
        let folder = tempfile::tempdir().unwrap();
        let (job, ranks) = (JobDir(folder.path().into()), [Rank(0), Rank(1)]);
        let mut journals = Journals::Published(vec![Inbox::default(), Inbox::default()]);
        let mut publish = |rank, beat, share| {
            let status = Status {
                beat,
                share,
                pulse: Pulse::default(),
                position: Position::default(),
                is_last: false,
            };
            std::fs::create_dir_all(job.rank(Rank(rank)).0).unwrap();
            write_json(&job.rank(Rank(rank)).status(), &status).unwrap();
            journals.catch_up(&job, &ranks);
            journals.pulses(&ranks).map(|(_, share)| share)
        };
        let seen = [
            publish(0, 1, 1.0),
            publish(1, 1, 0.5),
            publish(0, 2, 1.0),
            publish(0, 3, 1.0),
            publish(1, 2, 1.0),
        ];
        assert_eq!(seen, [None, Some(0.5), None, None, Some(1.0)]);
    }
}
