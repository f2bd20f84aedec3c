//! The parent of a rank: it sets the rank's world up, captures its output and records its end.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow};
use rankle_protocol::capture::Capture;
use rankle_protocol::event::{EndedBy, Event, EventLog, Exit};
use rankle_protocol::layout::{
    JOB_VARIABLE, JobDir, KEEPER_VARIABLE, RANK_VARIABLE, RANKS_VARIABLE, write_json,
};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::courier::Courier;
use crate::segments::Segments;
use crate::stream::Stream;
use crate::{conditions, debugger, process, rendezvous};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub fn run(job: &JobDir, plan: &Plan, rank: Rank, stand_in: UnixStream, inherited: &[RawFd]) -> Result<()> {
    rustix::process::setpgid(None, None)?;
    let folder = job.rank(rank);
    let events = EventLog::open(&folder.events())?;
    let mut command = command(job, plan, rank)?;
    let world = conditions::set_up(job, plan, rank, &mut command, &events)?;

    let mut courier = plan.remote.as_ref().map(|_| Courier::new(job, rank)).transpose()?;
    if courier.is_some() {
        // No warden is on this node to end what the rank leaves running.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    }

    let exit = if world.absent {
        Exit { code: Some(0), signal: None, by: EndedBy::Fault }
    } else {
        supervise(command, job, plan, rank, &stand_in, inherited, courier.as_mut()).unwrap_or_else(|error| {
            events.emit(&Event::Unable { reason: format!("{error:#}") });
            Exit { code: Some(127), signal: None, by: EndedBy::Harness }
        })
    };
    if let Some(courier) = &mut courier {
        process::kill_descendants();
        courier.publish(true)?;
    }
    write_json(&folder.exit(), &exit)?;
    drop(stand_in);

    if !world.ports.is_empty() {
        if world.absent {
            release(inherited)?;
        }
        // A port stays occupied for the ranks that outlive this one.
        (0..plan.ranks).for_each(|other| conditions::wait_for(job, &job.rank(Rank(other)).exit()));
    }
    Ok(())
}

fn command(job: &JobDir, plan: &Plan, rank: Rank) -> Result<Command> {
    let (program, arguments) = plan.command.split_first().context("the plan names no program")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(rendezvous::variables(plan, rank));
    for (name, value) in &plan.env {
        command.env(name, value.replace(Plan::RANK_FOLDER, &job.rank(rank).0.to_string_lossy()));
    }
    let theirs = plan.env.get("LD_PRELOAD").cloned().or_else(|| std::env::var("LD_PRELOAD").ok());
    let preload: Vec<_> = plan.preload.iter().map(|path| path.display().to_string()).chain(theirs).collect();
    command
        .env("LD_PRELOAD", preload.join(":"))
        .env(JOB_VARIABLE, &job.0)
        .env(RANK_VARIABLE, rank.to_string())
        .env(RANKS_VARIABLE, plan.ranks.to_string())
        .env(KEEPER_VARIABLE, std::process::id().to_string())
        .process_group(0);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    Ok(command)
}

fn supervise(
    mut command: Command,
    job: &JobDir,
    plan: &Plan,
    rank: Rank,
    stand_in: &UnixStream,
    inherited: &[RawFd],
    mut courier: Option<&mut Courier>,
) -> Result<Exit> {
    let folder = job.rank(rank);
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    let mut streams = [
        Stream::new(stdout, Capture::create(&folder.stdout())?)?,
        Stream::new(stderr, Capture::create(&folder.stderr())?)?,
    ];
    let spawned = command.stdout(stdout_writer).stderr(stderr_writer).spawn();
    let program = std::path::Path::new(command.get_program());
    let hint = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound if program.is_file() => {
            anyhow!("the interpreter or loader that it names is not there")
        }
        _ => error.into(),
    };
    let mut child = spawned.map_err(hint).with_context(|| format!("cannot start {}", program.display()))?;
    drop(command);
    release(inherited)?;

    let ended = signal_at_end(&child)?;
    let (mut cleaned_up, mut debugged) = (false, false);
    loop {
        let mut sources = vec![PollFd::new(&ended, PollFlags::IN)];
        sources.extend((!cleaned_up).then(|| PollFd::new(stand_in, PollFlags::IN)));
        sources.extend(streams.iter().filter_map(Stream::poll_fd));
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&TICK)))?;
        debugged = debugged || debugger::answer(job, rank, Pid::from_child(&child));
        let has_ended = !sources[0].revents().is_empty();
        let outstayed = courier.as_mut().map_or(Ok(false), |it| it.tend(Pid::from_child(&child)))?;
        if !cleaned_up && (outstayed || !sources[1].revents().is_empty()) {
            cleaned_up = true;
            // Where leftovers are watched, the warden counts them before it removes them.
            let _segments =
                plan.shared_shm.is_none().then(|| Segments::in_use(Pid::from_child(&child), plan));
            let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.kill()?;
        }
        streams.iter_mut().try_for_each(Stream::drain).context("cannot store the rank's output")?;
        if has_ended {
            let exit = Exit::from(child.wait()?);
            // Without us the launcher's kill would have come first, so no later crash is the rank's own.
            let killed = cleaned_up && exit.signal.is_some();
            return Ok(if killed { Exit::without_status(EndedBy::Launcher) } else { exit });
        }
    }
}

/// A pipe that closes when `child` has ended, without reaping it. Older kernels have no pidfd.
fn signal_at_end(child: &Child) -> io::Result<PipeReader> {
    let ((reader, writer), pid) = (io::pipe()?, Pid::from_child(child));
    std::thread::Builder::new().spawn(move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
        drop(writer);
    })?;
    Ok(reader)
}

/// Lets go of the launcher's pipes and sockets, whose closing tells it that a rank has gone.
fn release(inherited: &[RawFd]) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    process::close_beyond_stdio(inherited);
    Ok(())
}
