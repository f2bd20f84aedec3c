//! File exchange between ranks.

use rankle_protocol::units::Rank;
use rankle_workload::{Job, Step, Stop};

pub trait Meet {
    fn publish(&self, name: &str, bytes: &[u8]) -> Step;
    fn await_from(&self, rank: Rank, name: &str) -> Step<Vec<u8>>;
    fn barrier(&self) -> Step;
}

impl Meet for Job {
    fn publish(&self, name: &str, bytes: &[u8]) -> Step {
        let path = self.folder.exchange().join(format!("{}-{name}", self.rank));
        let partial = path.with_extension("partial");
        let written = std::fs::write(&partial, bytes).and_then(|()| std::fs::rename(partial, path));
        written.map_err(|error| Stop::Unable(format!("cannot publish {name}: {error}")))
    }

    fn await_from(&self, rank: Rank, name: &str) -> Step<Vec<u8>> {
        loop {
            let gone = self.folder.rank(rank).exit().exists();
            match std::fs::read(self.folder.exchange().join(format!("{rank}-{name}"))) {
                Ok(bytes) => return Ok(bytes),
                Err(_) if gone => return Err(Stop::Failed),
                Err(_) => std::thread::sleep(std::time::Duration::from_millis(2)),
            }
        }
    }

    fn barrier(&self) -> Step {
        static NUMBER: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let name = format!("barrier-{}", NUMBER.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        self.publish(&name, &[])?;
        (0..self.plan.ranks).try_for_each(|rank| self.await_from(Rank(rank), &name).map(drop))
    }
}
