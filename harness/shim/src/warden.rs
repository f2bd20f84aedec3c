//! The warden runs a launcher in the job's sandbox, and ends every process of the job when its
//! standard input closes. That also happens when the harness dies, however it dies.

use std::io::{self, PipeReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rankle_protocol::capture::Capture;
use rankle_protocol::event::{Exit, Leftover};
use rankle_protocol::fault::Fault;
use rankle_protocol::layout::{JobDir, write_json};
use rankle_protocol::plan::{Namespace, Plan};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions};

use crate::hosts::{Cluster, FOLDER_VARIABLE};
use crate::segments::Segments;
use crate::stream::Stream;
use crate::{process, sandbox};

pub fn run(job: &JobDir, plan: &Plan) -> Result<ExitCode> {
    // A signal for the harness's group must not take away the one process that cleans up.
    let _ = rustix::process::setsid();
    // What our caller happened to leave open would count against a rank's descriptors.
    process::close_beyond_stdio(&process::open_descriptors()?);
    if !plan.contained {
        sandbox::enter(&plan.namespaces, plan.faults.iter().find_map(Fault::shm_size))?;
        if plan.namespaces.contains(&Namespace::Mount) {
            plan.private_folders.iter().try_for_each(|folder| sandbox::make_private(folder))?;
        }
    }
    // The first process of a PID namespace is a reaper already, and qemu-user before 8.2 refuses the call.
    if !rustix::process::getpid().is_init() {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    }
    let cluster = plan.virtual_hosts.as_ref().map(|hosts| Cluster::start(job, plan, hosts));
    let cluster = cluster.transpose().context("cannot make virtual hosts")?;

    let watched = launch(plan).and_then(|(launcher, output)| {
        let watched = Capture::create(&job.launcher_log()).map_err(Into::into);
        let watched = watched.and_then(|log| watch(job, plan, launcher, Stream::new(output, log)?));
        if plan.remote.is_some() {
            // Keepers end their ranks at this, should the launcher fail to.
            let _ = std::fs::write(job.over(), "");
        }
        if plan.uses_daemon {
            process::ask_to_end(launcher);
        }
        watched
    });
    // Once the launcher has ended, the keepers have seen to these.
    let _segments =
        (!job.launcher_exit().exists()).then(|| Segments::in_use(rustix::process::getpid(), plan));
    process::kill_descendants();
    cluster.into_iter().for_each(Cluster::finish);
    watched.map(|()| ExitCode::SUCCESS)
}

fn launch(plan: &Plan) -> Result<(Pid, PipeReader)> {
    let (program, arguments) = plan.launcher.split_first().context("the plan names no launcher")?;
    let (output, writer) = io::pipe()?;
    let launcher = Command::new(program)
        .args(arguments)
        .envs(plan.virtual_hosts.iter().map(|hosts| (FOLDER_VARIABLE, &hosts.folder)))
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .with_context(|| format!("cannot start the launcher {program}"))?;
    Ok((Pid::from_child(&launcher), output))
}

fn watch(job: &JobDir, plan: &Plan, launcher: Pid, mut output: Stream) -> Result<()> {
    let harness = io::stdin();
    loop {
        // A launcher's output closes as it exits, so from then on its end is near.
        let tick = Timespec { tv_sec: 0, tv_nsec: if output.is_open() { 50_000_000 } else { 2_000_000 } };
        let mut sources = vec![PollFd::new(&harness, PollFlags::IN)];
        sources.extend(output.poll_fd());
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&tick)))?;
        let dismissed = !sources[0].revents().is_empty();

        output.drain()?;
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if pid == launcher {
                output.drain()?;
                if plan.namespaces.contains(&Namespace::Mount) {
                    write_json(&job.leftovers(), &files_under(Path::new("/dev/shm")))?;
                }
                write_json(&job.launcher_exit(), &Exit::from(ExitStatus::from_raw(status.as_raw())))?;
            }
        }
        if dismissed {
            return Ok(());
        }
    }
}

fn files_under(folder: &Path) -> Vec<Leftover> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let device = folder.metadata().map(|folder| folder.dev()).ok();
    let leftovers = entries.flat_map(|entry| match entry.metadata() {
        // A container may have the job's own folder mounted there.
        Ok(metadata) if Some(metadata.dev()) != device => Vec::new(),
        Ok(metadata) if metadata.is_dir() => files_under(&entry.path()),
        Ok(metadata) => vec![Leftover { path: entry.path().to_string_lossy().into(), bytes: metadata.len() }],
        Err(_) => Vec::new(),
    });
    leftovers.collect()
}
