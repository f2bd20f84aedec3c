//! The process that the launcher takes for a rank. It ends as the real rank does.
//!
//! A launcher cleans up by killing process groups. It can only reach the stand-in, so the keeper
//! lives to tell that clean-up from a crash, and to save the rank's last words.

use std::io::Read;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rankle_protocol::call::Call;
use rankle_protocol::event::{Exit, give_up};
use rankle_protocol::fault::Action;
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::Shutdown;
use rustix::process::WaitOptions;

use crate::{conditions, courier, keeper, process};

pub fn run(job: &JobDir, plan: &Plan) -> Result<ExitCode> {
    let number = std::env::var(&plan.rank_variable).ok().and_then(|text| text.parse().ok());
    let rank = Rank(number.filter(|number| *number < plan.ranks).with_context(|| {
        format!("the launcher did not set {} to a rank below {}", plan.rank_variable, plan.ranks)
    })?);

    if let Some(remote) = &plan.remote {
        courier::check_node(remote, &conditions::node_name(plan))?;
    }

    let inherited = process::open_descriptors()?;
    let (mut to_keeper, to_stand_in) = UnixStream::pair()?;
    let Some(keeper) = process::fork()? else {
        drop(to_keeper);
        match keeper::run(job, plan, rank, to_stand_in, &inherited) {
            Ok(()) => return Ok(ExitCode::SUCCESS),
            Err(error) => give_up(&format!("rank {rank}: {error:#}")),
        }
    };
    drop(to_stand_in);
    // The keeper closes its end when the exit is on record.
    let _ = to_keeper.read(&mut [0]);
    let exit = read_json::<Exit>(&job.rank(rank).exit());
    // Slurm's clean-up can reach the keeper before it reaches us.
    if exit.is_err()
        && let Ok(Some((_, status))) = rustix::process::waitpid(Some(keeper), WaitOptions::empty())
        && status.signaled()
    {
        process::end_like(None, status.terminating_signal());
    }
    let exit = exit.context("the rank's keeper failed")?;
    // Slurm has such a socket too, but only fills its log when it closes.
    if plan.rank_variable == "PMI_RANK" && left_mpi_early(job, plan, rank) {
        hang_up(&inherited);
    }
    process::end_like(exit.code, exit.signal)
}

fn left_mpi_early(job: &JobDir, plan: &Plan, rank: Rank) -> bool {
    let calls = Journal::open(&job.rank(rank).journal()).map(|journal| journal.position().calls);
    let called = |call: Call| calls.as_ref().is_ok_and(|calls| calls.contains_key(call.name()));
    let finalize_is_faulty = plan
        .faults_on(rank)
        .any(|(_, fault)| matches!(fault.action, Action::AtCall { call: Call::MpiFinalize, .. }));
    (called(Call::MpiInit) || called(Call::MpiInitThread))
        && (!called(Call::MpiFinalize) || finalize_is_faulty)
}

/// Hydra ends the other ranks only if it sees this one's socket close before it reaps it, and otherwise
/// leaves them waiting. So we close our side, and stay until it has answered, which it does with a kill.
fn hang_up(inherited: &[RawFd]) {
    let socket = std::env::var("PMI_FD").ok().and_then(|number| number.parse().ok());
    let Some(socket) = socket.filter(|socket| inherited.contains(socket)) else { return };
    // SAFETY: it was open when this program started, and nothing here closes it.
    let socket = unsafe { BorrowedFd::borrow_raw(socket) };
    if rustix::net::shutdown(socket, Shutdown::Write).is_ok() {
        // With no events asked for, only the launcher's own hang-up ends the wait.
        let _ =
            poll(&mut [PollFd::new(&socket, PollFlags::empty())], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
    }
}
