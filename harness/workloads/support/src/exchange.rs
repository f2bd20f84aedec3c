//! How ranks that have no MPI meet: through files in the job's folder.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rankle_protocol::units::Rank;

use crate::{Job, Step, Stop};

impl Job {
    /// Leaves `bytes` for the other ranks under `name`.
    pub fn publish(&self, name: &str, bytes: &[u8]) -> Step {
        let path = self.folder.exchange().join(format!("{name}.{}", self.rank));
        rankle_protocol::atomic_file::write(&path, bytes)
            .map_err(|error| Stop::Unable(format!("cannot publish {name}: {error}")))
    }

    /// Waits for what `rank` publishes under `name`. `None` if that rank has ended without doing so.
    pub fn await_from(&self, rank: Rank, name: &str) -> Option<Vec<u8>> {
        loop {
            let gone = self.folder.rank(rank).exit().exists();
            match std::fs::read(self.folder.exchange().join(format!("{name}.{rank}"))) {
                Ok(bytes) => return Some(bytes),
                Err(_) if gone => return None,
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    /// Waits until every rank has reached the barrier called `name`, or has ended. A name serves once.
    pub fn barrier(&self, name: &str) -> Step {
        self.publish(name, &[])?;
        (0..self.plan.ranks).for_each(|rank| drop(self.await_from(Rank(rank), name)));
        Ok(())
    }

    /// The next of a series of barriers that all ranks pass in the same order.
    pub fn meet(&self) -> Step {
        static PASSED: AtomicU64 = AtomicU64::new(0);
        self.barrier(&format!("barrier-{}", PASSED.fetch_add(1, Ordering::Relaxed)))
    }

    /// Ends a round between two barriers. Shared memory lives until all ranks have let go of it, and none may take
    /// more while another is sampled.
    pub fn end_round_together(&self) -> Step {
        self.meet()?;
        self.end_round(0);
        self.meet()
    }

    /// Like [`Job::barrier`], for a rank that must go on serving its stack while it waits.
    pub fn barrier_doing(&self, name: &str, meanwhile: impl Fn() -> Step) -> Step {
        self.publish(name, &[])?;
        for rank in (0..self.plan.ranks).map(Rank) {
            let arrived = self.folder.exchange().join(format!("{name}.{rank}"));
            while !arrived.exists() && !self.folder.rank(rank).exit().exists() {
                meanwhile()?;
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        Ok(())
    }
}
