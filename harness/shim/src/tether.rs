//! Runs a program that is no job, such as a compiler, and ends it when the harness closes our input or dies.

use std::io;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::process;

pub fn run(program: &str, arguments: &[&str]) -> Result<ExitCode> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let child = Command::new(program).args(arguments).stdin(Stdio::null()).spawn();
    let mut child = child.with_context(|| format!("cannot start {program}"))?;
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
