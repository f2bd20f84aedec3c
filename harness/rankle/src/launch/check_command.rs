//! The case's own command, which runs after the job and judges its results.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankle_protocol::layout::{JobDir, read_json, write_json};

use super::{Job, confinement, container, environment, program, temporary_files};
use crate::check_run::{CheckEnding, CheckRun, LONGEST_LOG};
use crate::payload::SHIM;
use crate::privacy::has_placeholder;
use crate::workload::Workload;
use crate::{Ending, Error, Record, Result, is_interrupted};

const RECORD_VARIABLE: &str = "RANKLE_RECORD";
/// Runs the check, writes its exit status to a file, and stops. The shim passes on no exit status, and kills what a
/// command leaves running only when it is told to.
const WRAPPER: &str = r#"/bin/sh -c "$1"; echo $? >"$2"; kill -s STOP $$"#;

pub fn run(job: &Job, record: &mut Record, scratch: &Path) -> Result<()> {
    // The results of a job that did not finish are not judged.
    let Some(check) = job.case.check.as_ref().filter(|_| record.ending == Ending::Finished) else {
        return Ok(());
    };
    let folder = &record.folder;
    let modified = |file: &PathBuf| file.metadata().and_then(|it| it.modified()).ok();
    let planned = modified(&JobDir(folder.clone()).plan());
    let (written, older) = job.case.check_files().into_iter().partition(|file| modified(file) >= planned);

    // To the shell, a placeholder such as `<hidden>` would be two redirections.
    let (ending, log) = if has_placeholder(check) {
        (CheckEnding::Incomplete, Vec::new())
    } else {
        // Use a new folder, in which the job cannot have planted anything.
        let own = tempfile::tempdir_in(scratch).map_err(Error::io("write to", scratch))?;
        let status = own.path().join("status");
        let command = supervised(job, check, &status, folder, scratch)?;
        let ran = supervise(command, &status, job.case.timeout);
        confinement::clean_up(job.case, folder, Some(scratch))?;
        ran.map_err(Error::io("run the check of", folder))?
    };
    if is_interrupted() {
        return Err(Error::Interrupted);
    }
    let log = String::from_utf8_lossy(&log).into_owned();
    CheckRun { ending, written, older, log }.save(folder).map_err(Error::io("write to", folder))
}

/// Builds the command that runs the check under the shim, which kills it if we die. It is confined, or in an image,
/// if the job was.
fn supervised(job: &Job, check: &str, status: &Path, folder: &Path, scratch: &Path) -> Result<Command> {
    let mut env = environment::of_command(&job.toolchain.command("/bin/sh"));
    env.extend(job.case.env.clone().into_iter().chain(job.overrides.clone()));
    env.remove("LD_PRELOAD");
    env.insert("TMPDIR".into(), temporary_files::users_folder(job).unwrap_or(super::text(scratch)?));
    env.insert(RECORD_VARIABLE.into(), super::text(folder)?);

    let mut shim = Command::new(job.payload.file(SHIM)?);
    match confinement::of(job, folder, scratch, env.clone())? {
        // A process group of its own keeps Ctrl-C from killing the process that cleans up.
        None => job.start_in_folder(shim.arg("tool").envs(env).process_group(0)),
        Some(confinement) => {
            let file = scratch.join("confinement.json");
            write_json(&file, &confinement).map_err(Error::io("write", &file))?;
            let mode = if job.toolchain.container.is_some() { "tool-contained" } else { "tool-confined" };
            shim.env_clear().arg(mode).arg(file)
        }
    };
    shim.args(["/bin/sh", "-c", WRAPPER, "check", check]).arg(status);
    // An image gets the folders that it had for the job, which depend on where the program is.
    let program = match &job.case.workload {
        Workload::Program(program) if job.toolchain.container.is_some() => {
            Some(program::find(program, job.case, job.toolchain)?)
        }
        _ => None,
    };
    container::enclose(shim, job, &job.namespaces, program.as_ref(), None, folder, scratch)
}

/// Runs `command` until the file `status` appears or `limit` has passed. Returns the end of what it printed too.
fn supervise(mut command: Command, status: &Path, limit: Duration) -> io::Result<(CheckEnding, Vec<u8>)> {
    let ((mut output, writer), mut log) = (io::pipe()?, Vec::new());
    rustix::io::ioctl_fionbio(&output, true)?;
    let mut child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    let start = Instant::now();
    let ending = loop {
        let has_gone = !matches!(child.try_wait(), Ok(None));
        match read_json(status) {
            Ok(status) => break CheckEnding::Exited(status),
            Err(_) if has_gone || is_interrupted() => break CheckEnding::Lost,
            Err(_) if start.elapsed() > limit => break CheckEnding::TimedOut,
            Err(_) if drain(&mut output, &mut log) => {}
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    drain(&mut output, &mut log);
    // Close the pipe, or a container engine that is blocked on writing to it could not exit.
    drop(output);
    // `wait` first closes the shim's standard input, which makes it kill all that the command has started.
    child.wait()?;
    Ok((ending, log))
}

/// Adds what is in the pipe now to `log`, of which only the end stays. Returns whether there was anything.
fn drain(output: &mut PipeReader, log: &mut Vec<u8>) -> bool {
    let before = log.len();
    // This fails with `WouldBlock` once the pipe is empty, and keeps what it has read.
    let _ = output.take(LONGEST_LOG as u64).read_to_end(log);
    let has_grown = log.len() > before;
    log.drain(..log.len().saturating_sub(LONGEST_LOG));
    has_grown
}
