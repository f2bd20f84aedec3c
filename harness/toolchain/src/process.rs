//! Runs short commands, such as a compiler's `--version`, and finds programs.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use std::{env, thread};

use crate::{Toolchain, cray};

/// Loading modules from a busy shared file system can take this long.
const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_BYTES: u64 = 16 << 20;

/// What `command` printed, or why it failed.
pub(crate) fn output(command: &mut Command) -> Result<String, String> {
    let command = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| error.to_string())?;
    let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let answer = stdout.recv_timeout(TIMEOUT);
    if answer.is_err() {
        let _ = child.kill();
    }
    let status = child.wait().map_err(|error| error.to_string())?;
    let answer = answer.map_err(|_| format!("no answer in {} s", TIMEOUT.as_secs()))?;
    if status.success() {
        return Ok(answer);
    }
    let complaint = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    let complaint: Vec<&str> = complaint
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    Err(format!("{status}; {}", complaint[complaint.len().saturating_sub(60)..].join(" "))
        .trim_end_matches("; ")
        .to_owned())
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(MOST_BYTES).read_to_end(&mut bytes));
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

/// The absolute folders in one of our own search-path variables.
pub(crate) fn inherited(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// The executable `program` in the first of `folders` that has it; or itself, if its path is absolute.
pub(crate) fn which(program: impl AsRef<Path>, folders: &[PathBuf]) -> Option<PathBuf> {
    // An empty search path would stand for the working folder.
    let search_path = env::join_paths(folders).ok().filter(|joined| !joined.is_empty());
    which::which_in_global(program.as_ref(), search_path).ok()?.next()
}

impl Toolchain {
    /// A command for `program` with the toolchain's variables and search paths, and without its preloads.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.envs(&self.env);
        // The wrappers of the packages that we install call `cc`, and Cray's would add its own MPI.
        let is_packaged = self.origin.is_packaged();
        for (variable, front) in [("PATH", &self.bin_path), ("LD_LIBRARY_PATH", &self.library_path)] {
            let rest = self.variable(variable).unwrap_or_default();
            let is_unwanted = |path: &Path| is_packaged && variable == "PATH" && cray::has_compilers(path);
            let rest = env::split_paths(&rest).filter(|path| path.is_absolute() && !is_unwanted(path));
            if let Ok(joined) = env::join_paths(front.iter().cloned().chain(rest)) {
                command.env(variable, joined);
            }
        }
        command
    }
}
