//! Running a job, or its compiler, in its toolchain's image.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rankle_protocol::layout::write_json;
use rankle_toolchain::container::{Container, Host, Run};

use super::npu_nodes::NpuNodes;
use super::program::Found;
use super::{Job, environment, text};
use crate::case::{rename_files, resolved};
use crate::payload::SHIM;
use crate::workload::Workload;
use crate::{Error, Evidence, Fault, Namespaces, Result};

/// The folder within the record in which a program starts, if its working folder would hide a system folder of the
/// image.
const OTHER_WORKING_FOLDER: &str = "work";

/// Wraps `command` in a container engine's command line if the toolchain is an image, and otherwise returns it as it
/// is.
pub fn enclose(
    command: Command,
    job: &Job,
    namespaces: &Namespaces,
    program: Option<&Found>,
    npus: Option<&NpuNodes>,
    folder: &Path,
    scratch: &Path,
) -> Result<Command> {
    let Some(container) = &job.toolchain.container else { return Ok(command) };
    let mut run = with_all_files(job, container, program, folder, scratch)?;
    run.namespaces = namespaces.clone();
    run.hardware = job.case.device.as_ref().map(|it| it.kind).filter(|_| job.evidence == Evidence::Hardware);
    run.only_devices = npus.map(|npus| npus.paths.clone());
    run.shm = job.case.faults.iter().find_map(Fault::shm_size);
    if run.folder.is_none() {
        let place = if program.is_some() { folder.join(OTHER_WORKING_FOLDER) } else { scratch.to_owned() };
        std::fs::create_dir_all(&place).map_err(Error::io("create", &place))?;
        run.folder = Some(place);
    }

    // Pass the variables through a file: a command line is public, and engines interpret some values.
    let mut variables = environment::of_command(&command);
    variables.entry("HOME".into()).or_insert(text(scratch)?);
    let file = scratch.join("environment.json");
    write_json(&file, &variables).map_err(Error::io("write", &file))?;

    let mut engine = run.command(container.engine, &Host::here(), &container.id, &job.payload.file(SHIM)?);
    engine.arg("with").arg(file).arg(command.get_program()).args(command.get_args());
    // A process group of its own keeps Ctrl-C from killing the process that removes the container.
    engine.process_group(0);
    Ok(engine)
}

/// The files and folders of this machine that the job's container sees.
pub fn mounts(
    job: &Job,
    container: &Container,
    program: Option<&Found>,
    folder: &Path,
    scratch: &Path,
) -> Result<Vec<PathBuf>> {
    Ok(with_all_files(job, container, program, folder, scratch)?.mounts.into_keys().collect())
}

fn with_all_files(
    job: &Job,
    container: &Container,
    program: Option<&Found>,
    folder: &Path,
    scratch: &Path,
) -> Result<Run> {
    let mut run = with_users_files(job, container, program)?;
    [folder, scratch].iter().for_each(|path| run.mount(path, true));
    job.payload.folders().filter(|path| path.is_dir()).for_each(|path| run.mount(&path, false));
    super::devices::code_cache(job).iter().for_each(|path| run.mount(path, true));
    Ok(run)
}

/// Describes a container that sees the configured mounts, the folder of the user's program and the working folder. An
/// untrusted job sees only its bundle, and what the user granted.
fn with_users_files(job: &Job, container: &Container, program: Option<&Found>) -> Result<Run> {
    let (mut run, working) = (Run::default(), job.case.working_folder());
    run.is_confined = job.case.is_confined();
    for path in if run.is_confined { &job.config.granted.readable } else { &job.config.containers.mounts } {
        path.metadata().map_err(Error::io("mount", path))?;
        run.mount(&rankle_toolchain::absolute(path).map_err(Error::io("mount", path))?, !run.is_confined);
    }
    if let Some(bundled) = &job.case.bundled {
        run.mount(&bundled.sources(), true);
        run.folder = Some(working.clone());
    }
    let Some(program) = program.filter(|_| !run.is_confined) else { return Ok(run) };
    let mut here = Some(working).filter(|here| !container.would_hide(here) || here.starts_with("/dev/shm"));
    match program {
        // A link is run by its own name, and may lead elsewhere.
        Found::OnHost(path) => {
            [path.canonicalize().ok(), Some(path.clone())].iter().flatten().for_each(|path| {
                run.mount(
                    path.parent().filter(|folder| !container.would_hide(folder)).unwrap_or(path),
                    false,
                );
            })
        }
        Found::InImage(path) => here = here.filter(|here| !path.starts_with(here)),
    }
    if let Workload::Program(program) = &job.case.workload {
        let named = program.flag_paths().map(|it| Path::new(it.path)).chain(program.stdin.as_deref());
        let named = named.map(|path| resolved(&job.case.working_folder(), path));
        // A path within the working folder is already mounted, and must stay writable.
        let is_seen = |path: &PathBuf| here.as_ref().is_some_and(|here| path.starts_with(here));
        let is_needed = |path: &PathBuf| path.exists() && !container.would_hide(path) && !is_seen(path);
        named.filter(is_needed).for_each(|path| run.mount(&path, false));
    }
    here.iter().filter(|here| *here != Path::new("/dev/shm")).for_each(|here| run.mount(here, true));
    run.folder = here.or(run.folder);
    Ok(run)
}

/// Warns of the paths on this machine that the arguments of `job` name, but that its container does not see.
pub fn out_of_reach(job: &Job, found: &Found) -> Vec<String> {
    let (Some(container), Workload::Program(program)) = (&job.toolchain.container, &job.case.workload) else {
        return Vec::new();
    };
    let Ok(run) = with_users_files(job, container, Some(found)) else { return Vec::new() };
    let mut warnings = Vec::from_iter(run.folder.is_none().then(|| {
        format!("the image has its own folder in the working folder's place, so the job ran in {OTHER_WORKING_FOLDER} of its record")
    }));
    let mut arguments = program.clone();
    arguments.path = PathBuf::new();
    arguments.stdin = None;
    rename_files(&mut arguments, &job.case.working_folder(), |path| {
        let is_here = path.parent().is_some_and(|it| it.is_dir() && !container.would_hide(it));
        if is_here
            && !run.is_confined
            && run.folder.is_some()
            && !run.mounts.keys().any(|it| path.starts_with(it))
        {
            warnings.push(format!(
                "the image does not see this machine's {path:?}, nor keep what is written there; pass --mount"
            ));
        }
        None
    });
    warnings
}

/// Whether the image has a program at `path`.
pub fn has_program(container: &Container, path: &Path) -> bool {
    container.files.iter().any(|file| file == path)
        || on_file(container, r#"test -f "$0" && test -x "$0""#, path)
            .output()
            .is_ok_and(|it| it.status.success())
}

/// The command that prints the image's file at `path` to a pipe.
pub fn print_file(container: &Container, path: &Path) -> Command {
    let mut command = on_file(container, r#"test -f "$0" && exec cat "$0""#, path);
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

/// The command that runs `script` in the image, with `path` as its `$0`.
fn on_file(container: &Container, script: &str, path: &Path) -> Command {
    let mut command =
        Run::isolated().command(container.engine, &Host::here(), &container.id, Path::new("/bin/sh"));
    command.args(["-c", script]).arg(path).stdin(Stdio::null());
    command
}
