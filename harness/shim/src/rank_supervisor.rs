//! The rank supervisor is a rank's parent. It applies the faults that hold from the start, captures the rank's
//! output, watches for progress and records the exit.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rankle_protocol::capture::Capture;
use rankle_protocol::event::{EndedBy, Event, EventLog, Exit};
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::{JobDir, write_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::Rank;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::activity::Watcher;
use crate::sampler::Sampler;
use crate::segments::Segments;
use crate::status_sync::StatusSync;
use crate::stream::Stream;
use crate::{conditions, orphans, process, rank_command, snapshots, wrapper};

const TICK: Duration = Duration::from_millis(200);
/// The most `Printed` events of a rank. Lines after the last event count as printed after any fault.
const MAX_PRINTED_EVENTS: usize = 4096;

#[derive(Clone, Copy)]
pub struct RankSupervisor<'a> {
    pub job: &'a JobDir,
    pub plan: &'a Plan,
    pub rank: Rank,
    pub spawned_by: Option<Rank>,
    /// The ids of the launcher's processes, with commas between them, if the job is sampled.
    pub launcher: &'a str,
    /// The file descriptors that were inherited from the launcher.
    pub inherited: &'a [RawFd],
}

impl RankSupervisor<'_> {
    pub fn run(self, proxy: UnixStream) -> Result<()> {
        let Self { job, plan, rank, inherited, .. } = self;
        rustix::process::setpgid(None, None)?;
        let folder = job.rank(rank);
        let events = EventLog::open(&folder.events())?;
        let mut command = rank_command::make(&self)?;
        let applied = conditions::set_up(job, plan, rank, self.spawned_by, &mut command, &events)?;

        let mut status_sync = plan.remote.as_ref().map(|_| StatusSync::new(job, plan, rank)).transpose()?;
        // Become a subreaper, to keep track of what the rank leaves running. qemu-user before 8.2 refuses the call.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));

        let exit = if applied.absent {
            Exit { code: Some(0), signal: None, by: EndedBy::Fault }
        } else {
            self.supervise(command, &proxy, &events, status_sync.as_mut()).unwrap_or_else(|error| {
                events.emit(&Event::Unable { reason: format!("{error:#}") });
                Exit { code: Some(127), signal: None, by: EndedBy::Harness }
            })
        };
        if let Some(status_sync) = &mut status_sync {
            // On a remote node there is no job supervisor to kill what is left.
            process::kill_descendants();
            status_sync.publish(true)?;
        }
        write_json(&folder.exit(), &exit)?;
        drop(proxy);

        if !applied.ports.is_empty() {
            if applied.absent {
                close_inherited(inherited)?;
            }
            // A port stays occupied for the ranks that outlive this one.
            (0..plan.ranks).for_each(|other| conditions::wait_for(job, &job.rank(Rank(other)).exit()));
        }
        Ok(())
    }

    fn supervise(
        self,
        mut command: Command,
        proxy: &UnixStream,
        events: &EventLog,
        mut status_sync: Option<&mut StatusSync>,
    ) -> Result<Exit> {
        let Self { job, plan, rank, inherited, .. } = self;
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
        let mut child =
            spawned.map_err(hint).with_context(|| format!("cannot start {}", program.display()))?;
        drop(command);
        close_inherited(inherited)?;

        let ended = signal_at_end(&child)?;
        let (mut cleaned_up, mut is_stopped) = (false, false);
        let journal = Journal::open(&folder.journal()).context("cannot map the rank's journal")?;
        let mut watcher = Watcher::new(&journal, plan);
        let mut sampler =
            plan.sample_every.map(|interval| Sampler::new(&journal, plan, interval, self.launcher));
        let has_call_faults = plan.faults.iter().any(|fault| fault.effect().is_some());
        let (mut printed_events_left, mut printed) =
            (if has_call_faults { MAX_PRINTED_EVENTS } else { 0 }, [0; 2]);
        loop {
            let mut sources = vec![PollFd::new(&ended, PollFlags::IN)];
            sources.extend((!cleaned_up).then(|| PollFd::new(proxy, PollFlags::IN)));
            sources.extend(streams.iter().filter_map(Stream::poll_fd));
            let tick = Timespec::try_from(sampler.as_ref().map_or(TICK, |it| it.time_left().min(TICK)))?;
            rustix::io::retry_on_intr(|| poll(&mut sources, Some(&tick)))?;
            is_stopped = is_stopped || snapshots::serve_request(job, plan, rank, Pid::from_child(&child));
            let has_ended = !sources[0].revents().is_empty();
            let is_overdue = status_sync.as_mut().map_or(Ok(false), |it| it.tick(Pid::from_child(&child)))?;
            if !cleaned_up && (is_overdue || !sources[1].revents().is_empty()) {
                cleaned_up = true;
                // If leftover files are checked, the job supervisor removes the segments instead, after counting
                // them.
                let _segments =
                    plan.shared_shm.is_none().then(|| Segments::in_use(Pid::from_child(&child), plan));
                let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
                child.kill()?;
            }
            streams.iter_mut().try_for_each(Stream::drain).context("cannot store the rank's output")?;
            let lines @ [stdout, stderr] = streams.each_ref().map(|stream| stream.lines);
            if printed_events_left > 0 && std::mem::replace(&mut printed, lines) != lines {
                printed_events_left -= 1;
                events.emit(&Event::Printed { stdout, stderr });
            }
            let exit = has_ended.then(|| child.wait()).transpose()?.map(Exit::from);
            orphans::reap(Pid::from_child(&child), &folder, events);
            if let Some(exit) = exit {
                // Without the proxy the launcher's kill would have come first, so a later crash is not the rank's
                // own.
                let killed = cleaned_up && exit.signal.is_some();
                return match killed {
                    true => Ok(Exit::without_status(EndedBy::Launcher)),
                    false => wrapper::exit_of_program(plan, &folder, exit),
                };
            }
            if !is_stopped {
                watcher.tick();
                sampler.iter_mut().for_each(|sampler| sampler.tick(events));
            }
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

/// Closes the launcher's pipes and sockets, since it learns from their closing that a rank has gone.
fn close_inherited(inherited: &[RawFd]) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    process::close_beyond_stdio(inherited);
    Ok(())
}
