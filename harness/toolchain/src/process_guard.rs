//! Ends a program that works for us, such as cargo or pip, when we end, however that happens.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A shell that leads a process group, and ends the group if its input closes with nothing said.
/// Dropping this does that too.
#[derive(Debug)]
pub struct ProcessGuard(Child);

impl ProcessGuard {
    /// Ties the process that `command` starts, and its descendants.
    pub fn attach(command: &mut Command) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // SIGTERM, so that engines remove their containers and mounts.
        shell.args(["-c", "read -r _ || kill -s TERM 0"]).env_clear().process_group(0);
        let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(shell.id().cast_signed());
        Ok(Self(shell))
    }

    /// Calls `run` on `command`, which is tied until it returns.
    pub fn during<T>(
        command: &mut Command,
        run: impl FnOnce(&mut Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let guard = Self::attach(command)?;
        run(command).inspect(|_| guard.release())
    }

    /// Leaves alone what is still running, such as a compiler's cache server.
    pub fn release(mut self) {
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(b"\n"));
    }
}

impl Drop for ProcessGuard {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
