//! gdb as a rank's wrapper.
//!
//! gdb passes its own environment and streams on to its program. But it must not load the rank's libraries, and what
//! it prints is not the rank's output. So those are set aside for it, and it starts the program through the shim,
//! which puts them back.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rankle_protocol::event::{EndedBy, Exit};
use rankle_protocol::layout::{RankDir, SHIM_VARIABLE};
use rustix::stdio::{dup2_stderr, dup2_stdout};

/// The variables that are for the program alone.
const SET_ASIDE: [&str; 6] =
    ["LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "DEBUGINFOD_URLS", "SHELL"];
/// The file descriptors in which gdb holds the rank's standard output and standard error.
const STREAM_VARIABLES: [&str; 2] = ["RANKLE_STDOUT", "RANKLE_STDERR"];

/// With these, the program behaves as it does without gdb, and stops only when it crashes.
const SETTINGS: [&str; 8] = [
    "set confirm off",
    "set startup-with-shell on",
    "set disable-randomization off",
    "set print thread-events off",
    "unset environment LINES",
    "unset environment COLUMNS",
    "handle all SIGINT nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT stop print",
];
/// After its last command gdb would kill the program, before that has run its signal handlers or reached its end.
const RUN_TO_END: &str = "handle all nostop noprint pass\nwhile $_thread != 0\ncontinue\nend\n";

const SIGNALS: [(&str, i32); 17] = [
    ("SIGABRT", libc::SIGABRT),
    ("SIGALRM", libc::SIGALRM),
    ("SIGBUS", libc::SIGBUS),
    ("SIGFPE", libc::SIGFPE),
    ("SIGHUP", libc::SIGHUP),
    ("SIGILL", libc::SIGILL),
    ("SIGINT", libc::SIGINT),
    ("SIGKILL", libc::SIGKILL),
    ("SIGPIPE", libc::SIGPIPE),
    ("SIGQUIT", libc::SIGQUIT),
    ("SIGSEGV", libc::SIGSEGV),
    ("SIGSYS", libc::SIGSYS),
    ("SIGTERM", libc::SIGTERM),
    ("SIGTRAP", libc::SIGTRAP),
    ("SIGUSR1", libc::SIGUSR1),
    ("SIGUSR2", libc::SIGUSR2),
    ("SIGXCPU", libc::SIGXCPU),
];

fn report(folder: &RankDir) -> PathBuf {
    folder.wrapper_reports().join("gdb")
}

fn aside(name: &str) -> String {
    format!("RANKLE_PROGRAM_{name}")
}

/// Completes the user's `words`, of which the one at `place` is gdb.
pub fn words(words: &[String], place: usize, folder: &RankDir) -> Result<Vec<String>> {
    let script = folder.0.join("run-to-end.gdb");
    fs::write(&script, RUN_TO_END).context("cannot write gdb's commands")?;
    let (start, options) = words.split_at(place + 1);
    let options = Vec::from_iter(options.iter().map(String::as_str).filter(|it| !it.ends_with("-args")));
    let gives_commands = options.iter().any(|word| {
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        ["ex", "x", "eval-command", "command"].contains(&name)
    });

    let start_through_shim = format!("set exec-wrapper \"${SHIM_VARIABLE}\" under-gdb");
    let script = script.to_string_lossy();
    let mut ours = vec!["-batch"];
    ours.extend(SETTINGS.into_iter().chain([&*start_through_shim]).flat_map(|setting| ["-iex", setting]));
    ours.extend(options);
    if !gives_commands {
        ours.extend(["-ex", "run", "-ex", "bt"]);
    }
    ours.extend(["-x", &script, "--args"]);
    Ok(start.iter().cloned().chain(ours.into_iter().map(String::from)).collect())
}

/// Sets the rank's variables and streams aside in gdb's `command`, and has gdb print to its report.
pub fn set_aside(command: &mut Command, folder: &RankDir) -> Result<()> {
    for name in SET_ASIDE {
        let given = command.get_envs().find(|(it, _)| *it == name).and_then(|(_, value)| value);
        let value = given.map(ToOwned::to_owned).or_else(|| std::env::var_os(name));
        command.env_remove(name).envs(value.map(|value| (aside(name), value)));
    }
    let report = File::create(report(folder)).context("cannot create gdb's report")?;
    // The copies only reserve two numbers.
    let mut streams = [OwnedFd::from(report.try_clone()?), report.try_clone()?.into()];
    command.envs(STREAM_VARIABLES.into_iter().zip(streams.iter().map(|it| it.as_raw_fd().to_string())));
    let redirect = move || -> io::Result<()> {
        rustix::io::dup2(rustix::stdio::stdout(), &mut streams[0])?;
        rustix::io::dup2(rustix::stdio::stderr(), &mut streams[1])?;
        Ok(dup2_stdout(&report).and_then(|()| dup2_stderr(&report))?)
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(redirect) };
    Ok(())
}

/// Becomes the rank's program, with all that [`set_aside`] took from gdb.
pub fn start_program(program: &str, arguments: &[&str]) -> Result<ExitCode> {
    let mut command = Command::new(program);
    for name in SET_ASIDE {
        command.env_remove(aside(name)).envs(std::env::var_os(aside(name)).map(|value| (name, value)));
    }
    let mut stream = |variable: &str| -> Result<OwnedFd> {
        command.env_remove(variable);
        // SAFETY: the rank supervisor has opened this descriptor for us, and nothing else here owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(std::env::var(variable)?.parse()?) })
    };
    dup2_stdout(stream(STREAM_VARIABLES[0])?)?;
    dup2_stderr(stream(STREAM_VARIABLES[1])?)?;
    Err(command.args(arguments).exec()).with_context(|| format!("cannot start {program}"))
}

/// How the program ended, by gdb's report.
pub fn exit_of_program(folder: &RankDir) -> Result<Exit> {
    let report = String::from_utf8_lossy(&fs::read(report(folder))?).into_owned();
    let last = report.lines().rev().find(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
    let (code, signal) = (report.lines().rev().find_map(end_in))
        .with_context(|| format!("gdb did not run the program to its end: {last}"))?;
    Ok(Exit { code, signal, by: EndedBy::Itself })
}

/// The exit status or the signal in a line of gdb's. A signal that was only received counts too, since the user's
/// commands may end with `quit`.
fn end_in(line: &str) -> Option<(Option<i32>, Option<i32>)> {
    if let Some(end) = line.strip_prefix("[Inferior 1 ").and_then(|rest| rest.split_once(") exited ")) {
        let octal = end.1.trim_end_matches(']').strip_prefix("with code ").unwrap_or("0");
        return Some((Some(i32::from_str_radix(octal, 8).ok()?), None));
    }
    let is_event = line.starts_with("Program ") || line.starts_with("Thread ");
    let (name, _) = line.split_once(" signal ").filter(|_| is_event)?.1.split_once(',')?;
    SIGNALS.into_iter().find(|(it, _)| *it == name).map(|(_, signal)| (None, Some(signal)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("[Inferior 1 (process 7) exited normally]", Some((Some(0), None)))]
    #[case("[Inferior 1 (process 7) exited with code 012]", Some((Some(10), None)))]
    #[case("Program terminated with signal SIGKILL, Killed.", Some((None, Some(9))))]
    #[case("Thread 1 \"app\" received signal SIGSEGV, Segmentation fault.", Some((None, Some(11))))]
    #[case("[Inferior 1 (process 7) detached]", None)]
    #[case("#1  <signal handler called>", None)]
    fn the_end_in_a_line(#[case] line: &str, #[case] end: Option<(Option<i32>, Option<i32>)>) {
        assert_eq!(end_in(line), end);
    }
}
