//! Runs a tool, such as a compiler, and kills it when the harness closes our standard input or dies.

use std::io;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use rankle_protocol::confinement::Confinement;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::thread::CapabilitySet;

use crate::{confine, process};

/// Runs `command` confined. If `is_contained`, a container engine has already set up the namespaces and the root.
pub fn run_confined(
    command: &mut Command,
    confinement: &Confinement,
    is_contained: bool,
) -> Result<ExitCode> {
    // The tool must get neither the caller's terminal nor its open file descriptors.
    let _ = rustix::process::setsid();
    process::close_beyond_stdio(&process::open_descriptors()?);
    if !is_contained {
        confine::enter(confinement, None)?;
        confine::drop_capabilities(CapabilitySet::empty())?;
    }
    confine::restrict(command, confinement)?;
    run(command)
}

pub fn run(command: &mut Command) -> Result<ExitCode> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let child = command.stdin(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (harness, tick) = (io::stdin(), Timespec { tv_sec: 0, tv_nsec: 2_000_000 });
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(ExitCode::from(u8::from(!status.success())));
        }
        if rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&harness, PollFlags::IN)], Some(&tick)))? > 0 {
            process::kill_descendants();
            return Ok(ExitCode::FAILURE);
        }
    }
}
