//! Watching a job until there is no more to see.

use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rankle_protocol::call::Kind;
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::JobDir;

use super::progress::{Stall, share_of_machine};
use crate::{Call, Case, Ending, Error, Rank, Result};

/// Launchers can hang after their ranks have gone.
const LAUNCHER_GRACE: Duration = Duration::from_secs(10);
/// For the ranks that a launcher killed to have their exits written down.
const KEEPER_GRACE: Duration = Duration::from_secs(2);
/// Starting and ending a stack takes long, however impatient the case.
const SET_UP_PATIENCE: Duration = Duration::from_secs(10);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends all running jobs with [`Error::Interrupted`], and refuses new ones. A signal handler may call it.
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

/// Whether [`interrupt`] was called.
pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub fn until_over(case: &Case, job: &JobDir, journals: &[Journal], warden: &mut Child) -> Result<Ending> {
    let start = Instant::now();
    let mut live: Vec<Rank> = (0..case.ranks).map(Rank).collect();
    let (mut stall, mut observed) = (Stall::default(), start);
    let (mut ranks_gone, mut launcher_gone) = (None, None);
    loop {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        if launcher_gone.is_none() && job.launcher_exit().exists() {
            launcher_gone = Some(Instant::now());
        }
        live.retain(|rank| !job.rank(*rank).exit().exists());
        let decided = !live.iter().any(|rank| case.judges(*rank));
        let over = match (live.is_empty(), launcher_gone) {
            (true, Some(_)) => true,
            (true, None) => ranks_gone.get_or_insert_with(Instant::now).elapsed() > LAUNCHER_GRACE,
            (false, Some(since)) => decided || since.elapsed() > KEEPER_GRACE,
            (false, None) => decided,
        };
        if over || !matches!(warden.try_wait(), Ok(None)) {
            return Ok(Ending::Finished);
        }
        if observed.elapsed() >= Duration::from_millis(50) {
            let elapsed = std::mem::replace(&mut observed, Instant::now()).elapsed();
            let journals = || live.iter().map(|rank| &journals[rank.0 as usize]);
            // Time during which we ourselves were stopped says nothing about the ranks.
            let weighted = elapsed.min(Duration::from_secs(1)).mul_f64(share_of_machine());
            let stalled = stall.observe(journals().map(Journal::pulse).collect(), weighted);
            if stalled >= case.patience && (stalled >= SET_UP_PATIENCE || !may_be_setting_up(journals())) {
                return Ok(Ending::Hung);
            }
        }
        if start.elapsed() > case.timeout && !live.is_empty() {
            return Ok(Ending::TimedOut);
        }
        std::thread::sleep(
            (start.elapsed() / 100).clamp(Duration::from_millis(2), Duration::from_millis(25)),
        );
    }
}

/// A rank in finalize waits for the others, so that is only slow once all are there.
fn may_be_setting_up<'a>(journals: impl Iterator<Item = &'a Journal>) -> bool {
    let kind = |journal: &Journal| Some(journal.position().call?.name.parse::<Call>().ok()?.kind());
    let kinds: Vec<_> = journals.map(kind).collect();
    kinds.contains(&Some(Kind::Start)) || kinds.iter().all(|kind| *kind == Some(Kind::Finish))
}
