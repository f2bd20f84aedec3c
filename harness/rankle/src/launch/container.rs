//! Running a job, or its compiler, in its toolchain's image.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rankle_protocol::layout::write_json;
use rankle_toolchain::container::{Container, Host, Run};

use super::Job;
use super::program::Found;
use crate::payload::SHIM;
use crate::{Error, Evidence, Fault, Result};

/// `command` as it is to be run for `job`: itself, or an engine that runs it in the toolchain's image.
///
/// The container sees the job's folders, the payload, the configured mounts, and of a user's program its folder and the working one.
pub fn enclose(
    command: Command,
    job: &Job,
    program: Option<&Found>,
    folder: &Path,
    scratch: &Path,
) -> Result<Command> {
    let Some(container) = &job.toolchain.container else { return Ok(command) };
    let mut run = Run::default();
    run.namespaces = job.namespaces.clone();
    run.hardware = job.case.device.as_ref().map(|it| it.kind).filter(|_| job.evidence == Evidence::Hardware);
    run.shm = job.case.faults.iter().find_map(Fault::shm_size);
    run.folder = Some(scratch.to_owned());
    [folder, scratch].iter().for_each(|path| run.mount(path, true));
    job.payload.folders().filter(|path| path.is_dir()).for_each(|path| run.mount(&path, false));
    for path in &job.config.containers.mounts {
        path.metadata().map_err(Error::io("mount", path))?;
        run.mount(&rankle_toolchain::absolute(path).map_err(Error::io("mount", path))?, true);
    }
    if let Some(program) = program {
        let mut here = std::env::current_dir().ok().filter(|here| !container.would_hide(here));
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
        here.iter().for_each(|here| run.mount(here, true));
        run.folder = here.or(run.folder);
    }

    // Through a file: a command line is public, and engines read meaning into values.
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    let set = command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?))));
    let variables = BTreeMap::from_iter([("HOME".into(), text(scratch.as_os_str()))].into_iter().chain(set));
    let file = scratch.join("environment.json");
    write_json(&file, &variables).map_err(Error::io("write", &file))?;

    let mut engine = run.command(container.engine, &Host::here(), &container.id, &job.payload.file(SHIM)?);
    engine.arg("with").arg(file).arg(command.get_program()).args(command.get_args());
    // Ctrl-C must not take away the process that removes the container.
    engine.process_group(0);
    Ok(engine)
}

/// Whether the image has a program at `path`.
pub fn has_program(container: &Container, path: &Path) -> bool {
    let mut test =
        Run::isolated().command(container.engine, &Host::here(), &container.id, Path::new("/bin/sh"));
    test.args(["-c", r#"test -f "$0" && test -x "$0""#]).arg(path).stdin(std::process::Stdio::null());
    container.files.iter().any(|file| file == path)
        || test.output().is_ok_and(|output| output.status.success())
}
