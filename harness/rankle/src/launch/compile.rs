//! Compiling a user's source file against the job's toolchain.

mod advice;
mod gpu;
mod libraries;
mod wrapper;

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankle_protocol::layout::write_json;
use rankle_text::output::printable;
use rankle_toolchain::cray;

pub use self::wrapper::missing_compiler;
use super::environment::Variables;
use super::program::Found;
use super::{Job, confinement, container};
use crate::case::resolved;
use crate::payload::SHIM;
use crate::workload::{Language, Program};
use crate::{Error, Record, Result, Sources, is_interrupted};

/// The environment variables of the ranks that the compiler gets too.
const COMPILER_VARIABLES: [&str; 7] =
    ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "OMPI_CXX", "OMPI_FC", "MPICH_CXX", "MPICH_FC"];

/// Flags with which the compiler would write no program, or write it elsewhere.
const REFUSED_FLAGS: [&str; 5] = ["-c", "-S", "-E", "-o", "-shared"];

/// What is to be compiled, and for which job.
struct Build<'a> {
    job: &'a Job<'a>,
    program: &'a Program,
    sources: &'a Sources,
    /// The program's main source file.
    source: &'a Path,
}

/// Fails if the flags of `program` cannot be used.
pub fn check_flags(program: &Program) -> Result<()> {
    let problem = match program.cflags.iter().find(|word| REFUSED_FLAGS.contains(&word.as_str())) {
        _ if !program.cflags.is_empty() && !program.is_source() => {
            format!("cflags are for a C, C++ or Fortran file, and {:?} is not compiled", program.path)
        }
        Some(flag) => {
            format!("cflags cannot hold {flag}, since rankle must get a program and chooses where it goes")
        }
        None => return Ok(()),
    };
    Err(Error::Program(problem))
}

/// Compiles `program` into `folder`, and returns the path of the binary.
pub fn compile(
    program: &Program,
    found: &Found,
    job: &Job,
    folder: &Path,
    scratch: &Path,
    drivers: &[PathBuf],
    env: &Variables,
) -> Result<PathBuf> {
    let no_sources = Sources::default();
    let build =
        Build { job, program, sources: job.sources.as_ref().unwrap_or(&no_sources), source: found.path() };
    gpu::refuse_kernels(&build)?;
    let binary = folder.join(Record::PROGRAM);
    let mut command = wrapper::command(&build)?;
    // A compiler that is killed leaves its temporary files.
    command.env("TMPDIR", scratch);
    command.envs(env.iter().filter(|(name, _)| COMPILER_VARIABLES.contains(&name.as_str())));
    // No optimisation, which would drop the very allocations that a reproducer leaks.
    command.args(["-g", "-pthread", "-o"]).arg(&binary);
    // Without the flag a compiler ignores OpenMP's pragmas, and says nothing.
    let is_decided = program.cflags.iter().any(|word| word.starts_with('-') && word.contains("openmp"));
    command.args((build.sources.use_openmp() && !is_decided).then_some("-fopenmp"));
    // `mpif.h` declares no interfaces, so gfortran refuses a program that sends buffers of two types.
    let is_gfortran = job.toolchain.origin.is_packaged();
    command.args(
        (is_gfortran && build.language() == Language::Fortran && build.sources.mentions("mpif.h"))
            .then_some("-std=legacy"),
    );
    command.args(build.user_arguments()).arg("-I").arg(write_header(scratch)?);
    command.arg("-Wl,--as-needed");
    let gpu = gpu::Support::of(&build, drivers);
    command.args(gpu.words).args(libraries::of_toolchain(&build)).args(["-lm", "-ldl", "-lrt"]);
    // Cray's driver adds the GTL after our words. The MPI finds it by name, so it would be dropped as not needed.
    command.args(job.toolchain.package(cray::MPI).map(|_| "-Wl,--no-as-needed"));

    let command = supervised(&command, job, folder, scratch, gpu.folders)?;
    let command = container::enclose(command, job, &job.namespaces, Some(found), None, folder, scratch)?;
    // The log file is unnamed, so that an untrusted compiler cannot replace it.
    let mut log = tempfile::tempfile_in(scratch).map_err(Error::io("write to", scratch))?;
    let succeeded = succeeds(command, log.try_clone().map_err(Error::io("write to", scratch))?);
    let succeeded = confinement::clean_up(job.case, folder, None).and(succeeded)?;
    if succeeded && binary.is_file() {
        return Ok(binary);
    }
    let mut said = Vec::new();
    log.rewind()
        .and_then(|()| log.take(1 << 20).read_to_end(&mut said))
        .map_err(Error::io("read from", scratch))?;
    let mut lines: Vec<_> = String::from_utf8_lossy(&said).lines().take(30).map(printable).collect();
    lines.extend(succeeded.then(|| "with these cflags the compiler writes no program".into()));
    lines.extend(advice::on(&lines.join("\n"), &build).into_iter().map(|note| format!("note: {note}")));
    let (source, toolchain) = (build.source, &job.toolchain.name);
    Err(Error::Program(format!("{source:?} does not compile on {toolchain}:\n{}", lines.join("\n"))))
}

impl Build<'_> {
    fn language(&self) -> Language {
        self.program.language().unwrap_or(Language::C)
    }

    /// The user's sources and flags, in the order that a compiler needs.
    fn user_arguments(&self) -> Vec<OsString> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (place, word) in self.program.cflags.iter().enumerate() {
            let is_file = self.program.flag_paths().any(|it| it.place == place && it.option.is_empty());
            // A Fortran module must be compiled before its user, and a library must follow its user.
            match is_file && Language::of(word.as_ref()).is_some() {
                true => before.extend(source_arguments(word.as_ref())),
                false => after.push(word.into()),
            }
        }
        // The ranks must find the shared libraries that the linker found. A vendor's stubs are only for the linker.
        let folders = self.program.flag_paths().filter(|it| it.option == "-L");
        let folders = folders.map(|it| resolved(&self.job.case.working_folder(), it.path.as_ref()));
        let run_paths = folders.filter(|it| !it.ends_with("stubs")).flat_map(|it| libraries::run_path(&it));
        before.into_iter().chain(source_arguments(self.source)).chain(after).chain(run_paths).collect()
    }
}

/// Writes `rankle.h` into a folder of its own, which it returns. Every compiler sees `scratch`, also in an image.
fn write_header(scratch: &Path) -> Result<PathBuf> {
    let folder = scratch.join("rankle-include");
    std::fs::create_dir(&folder)
        .and_then(|()| std::fs::write(folder.join("rankle.h"), rankle_marks::C_HEADER))
        .map_err(Error::io("write to", &folder))?;
    Ok(folder)
}

/// A host compiler does not know the endings of CUDA and HIP files.
fn source_arguments(file: &Path) -> Vec<OsString> {
    match Language::of(file) {
        Some(Language::Cuda | Language::Hip) => {
            vec!["-x".into(), "c++".into(), file.into(), "-x".into(), "none".into()]
        }
        _ => vec![file.into()],
    }
}

/// Wraps `compiler` in the shim, which kills it if we die, and confines it if the code is untrusted.
fn supervised(
    compiler: &Command,
    job: &Job,
    folder: &Path,
    scratch: &Path,
    headers: Vec<PathBuf>,
) -> Result<Command> {
    let (mut shim, env) = (Command::new(job.payload.file(SHIM)?), super::environment::of_command(compiler));
    match confinement::of(job, folder, scratch, env.clone())? {
        None => job.start_in_folder(shim.arg("tool").envs(env)),
        Some(mut confinement) => {
            confinement.readable.extend(headers);
            let file = scratch.join("confinement.json");
            write_json(&file, &confinement).map_err(Error::io("write", &file))?;
            let mode = if job.toolchain.container.is_some() { "tool-contained" } else { "tool-confined" };
            shim.env_clear().arg(mode).arg(file)
        }
    };
    shim.arg(compiler.get_program()).args(compiler.get_args());
    Ok(shim)
}

/// Runs the supervised compiler, and returns whether it succeeded. Closing its standard input, as `wait` does, kills
/// it.
fn succeeds(mut command: Command, errors: std::fs::File) -> Result<bool> {
    const TIMEOUT: Duration = Duration::from_secs(600);
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).spawn();
    let (mut child, start) =
        (spawned.map_err(Error::io("start", command.get_program().as_ref()))?, Instant::now());
    while matches!(child.try_wait(), Ok(None)) && !is_interrupted() && start.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_millis(2));
    }
    match child.wait().is_ok_and(|status| status.success()) {
        _ if is_interrupted() => Err(Error::Interrupted),
        false if start.elapsed() >= TIMEOUT => {
            Err(Error::Program("the compiler did not end in 10 minutes".into()))
        }
        succeeded => Ok(succeeded),
    }
}
