//! Watching a job until there is no more to see.

use std::process::Child;
use std::sync::Once;
use std::time::{Duration, Instant};

use rankle_formats::tell;
use rankle_protocol::call::Kind;
use rankle_protocol::journal::Position;
use rankle_protocol::layout::JobDir;
use rankle_protocol::node::refresh;

use super::journals::Journals;
use super::progress::Stall;
use crate::{Call, Case, Ending, Error, Rank, Result, is_interrupted};

/// Launchers can hang after their ranks have gone.
const LAUNCHER_GRACE: Duration = Duration::from_secs(10);
/// For the ranks that a launcher killed to have their exits written down.
const KEEPER_GRACE: Duration = Duration::from_secs(2);
/// Starting and ending a stack takes long, however impatient the case.
const SET_UP_PATIENCE: Duration = Duration::from_secs(10);
/// After so long in a queue, the user is told, once in a run.
const QUIET_QUEUEING: Duration = Duration::from_secs(15);

/// Waits for a scheduler to start the job's first rank, or to give the job up. That is not the job's time.
pub fn until_started(job: &JobDir, warden: &mut Child) -> Result<()> {
    static NOTICE: Once = Once::new();
    let (first, start) = (job.rank(Rank(0)), Instant::now());
    while !first.started().exists() && !job.launcher_exit().exists() && matches!(warden.try_wait(), Ok(None))
    {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        std::thread::sleep(
            (start.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(200)),
        );
        refresh(&first.0);
        if start.elapsed() > QUIET_QUEUEING {
            NOTICE.call_once(|| tell!("Waiting for Slurm to start a job; `squeue --me` says why"));
        }
    }
    Ok(())
}

pub fn until_over(case: &Case, job: &JobDir, journals: &mut Journals, warden: &mut Child) -> Result<Ending> {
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
        journals.catch_up(job, &live);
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
        // Ranks that a launcher has killed wait for nothing, whatever their journals say.
        if observed.elapsed() >= Duration::from_millis(50)
            && launcher_gone.is_none()
            && let Some((pulses, share)) = journals.pulses(&live)
        {
            let elapsed = std::mem::replace(&mut observed, Instant::now()).elapsed();
            // Time during which we ourselves were stopped says nothing about the ranks.
            let stalled = stall.observe(pulses, elapsed.min(Duration::from_secs(1)).mul_f64(share));
            let positions = live.iter().map(|rank| journals.position(job, *rank));
            if stalled >= case.patience && (stalled >= SET_UP_PATIENCE || !may_be_setting_up(positions)) {
                return Ok(Ending::Hung);
            }
        }
        if start.elapsed() > case.timeout && !live.is_empty() {
            return Ok(Ending::TimedOut);
        }
        std::thread::sleep(match journals {
            Journals::Mapped(_) => {
                (start.elapsed() / 100).clamp(Duration::from_millis(2), Duration::from_millis(25))
            }
            // Each look is a request to a file server for every rank.
            Journals::Published(_) => Duration::from_millis(100),
        });
    }
}

/// A rank in finalize waits for the others, so that is only slow once all are there.
fn may_be_setting_up(positions: impl Iterator<Item = Position>) -> bool {
    let kind = |position: Position| Some(position.call?.name.parse::<Call>().ok()?.kind());
    let kinds: Vec<_> = positions.map(kind).collect();
    kinds.contains(&Some(Kind::Start)) || kinds.iter().all(|kind| *kind == Some(Kind::Finish))
}
