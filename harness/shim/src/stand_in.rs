//! The process that the launcher takes for a rank. It ends as the real rank does.
//!
//! A launcher cleans up by killing process groups. It can only reach the stand-in, so the keeper
//! lives to tell that clean-up from a crash, and to save the rank's last words.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rankle_protocol::event::{Exit, give_up};
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;

use crate::{keeper, process};

pub fn run(job: &JobDir, plan: &Plan) -> Result<ExitCode> {
    let number = std::env::var(&plan.rank_variable).ok().and_then(|text| text.parse().ok());
    let rank = Rank(number.filter(|number| *number < plan.ranks).with_context(|| {
        format!("the launcher did not set {} to a rank below {}", plan.rank_variable, plan.ranks)
    })?);

    let inherited = process::open_descriptors()?;
    let (mut to_keeper, to_stand_in) = UnixStream::pair()?;
    if process::fork()?.is_none() {
        drop(to_keeper);
        match keeper::run(job, plan, rank, to_stand_in, &inherited) {
            Ok(()) => return Ok(ExitCode::SUCCESS),
            Err(error) => give_up(&format!("rank {rank}: {error:#}")),
        }
    }
    drop(to_stand_in);
    // The keeper closes its end when the exit is on record.
    let _ = to_keeper.read(&mut [0]);
    let exit: Exit = read_json(&job.rank(rank).exit()).context("the rank's keeper failed")?;
    // Hydra cleans up only if it sees a rank's socket close before it reaps the rank, and we die too fast.
    process::close_beyond_stdio(&inherited);
    process::end_like(exit.code, exit.signal)
}
