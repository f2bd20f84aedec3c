//! Makes sure that a helper program, such as cargo or pip, ends when rankle does, even if rankle is killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A shell that leads a process group, and terminates the group if its standard input closes without a line being
/// written. That happens when this is dropped, or when rankle dies.
#[derive(Debug)]
pub struct ProcessGuard(Child);

impl ProcessGuard {
    /// Puts the process that `command` starts, and its descendants, into a guarded process group.
    pub fn attach(command: &mut Command) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // Send SIGTERM, so that container engines remove their containers and mounts.
        shell.args(["-c", "read -r _ || kill -s TERM 0"]).env_clear().process_group(0);
        let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(shell.id().cast_signed());
        Ok(Self(shell))
    }

    /// Calls `run` on `command`, which is guarded until `run` returns.
    pub fn during<T>(
        command: &mut Command,
        run: impl FnOnce(&mut Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let guard = Self::attach(command)?;
        run(command).inspect(|_| guard.release())
    }

    /// Ends the guard without terminating what is still running, such as a compiler's cache server.
    pub fn release(mut self) {
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(b"\n"));
    }
}

impl Drop for ProcessGuard {
    fn drop(&mut self) {
        // `wait` first closes the shell's standard input.
        let _ = self.0.wait();
    }
}
