//! Compiling a user's source file against the job's toolchain.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankle_formats::output::printable;
use rankle_protocol::layout::write_json;
use rankle_toolchain::{MpiAbi, Origin};

use super::environment::Variables;
use super::program::Found;
use super::{Job, confinement, container};
use crate::payload::SHIM;
use crate::{DeviceKind, Error, Result, Toolchain, is_interrupted};

/// The compiled program, in its record.
pub const BINARY: &str = "program";
/// Those of the ranks' variables that the compiler gets too.
const OF_COMPILERS: [&str; 7] =
    ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "OMPI_CXX", "OMPI_FC", "MPICH_CXX", "MPICH_FC"];

/// A language other than C, whose wrapper stands beside the C one.
struct Language {
    extensions: &'static [&'static str],
    /// The usual name, an older one, and Cray's.
    wrappers: [&'static str; 3],
    /// The end of the variables that tell a wrapper its compiler.
    variable: &'static str,
    compiler: &'static str,
}

const LANGUAGES: [Language; 2] = [
    Language {
        extensions: &["cc", "cpp", "cxx"],
        wrappers: ["mpicxx", "mpic++", "CC"],
        variable: "CXX",
        compiler: "c++",
    },
    Language {
        extensions: &["f", "F", "f90", "F90", "f08", "F08"],
        wrappers: ["mpifort", "mpif90", "ftn"],
        variable: "FC",
        compiler: "gfortran",
    },
];

fn language_of(file: &Path) -> Option<&'static Language> {
    let extension = file.extension()?.to_str()?;
    LANGUAGES.iter().find(|language| language.extensions.contains(&extension))
}

/// Whether `file` is compiled before it is run.
pub fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "c") || language_of(file).is_some()
}

impl Language {
    fn wrapper(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let Some(mpi) = &toolchain.mpi else { return Ok(self.compiler.into()) };
        let mut wrappers = self.wrappers.iter().map(|name| mpi.compiler.with_file_name(name));
        wrappers.find(|wrapper| toolchain.has_file(wrapper)).ok_or_else(|| {
            Error::Program(format!("{} has no {}; pass a binary", toolchain.name, self.wrappers[0]))
        })
    }

    /// conda's wrappers call conda's compilers, which are not installed.
    fn variables(&self, toolchain: &Toolchain) -> impl Iterator<Item = (String, &str)> {
        let names = ["OMPI", "MPICH"].map(|mpi| format!("{mpi}_{}", self.variable));
        let is_ours = [Origin::Pinned, Origin::Resolved].contains(&toolchain.origin);
        let unset: Vec<_> =
            names.into_iter().filter(|name| is_ours && toolchain.variable(name).is_none()).collect();
        unset.into_iter().map(|name| (name, self.compiler))
    }
}

/// The program goes into `folder`.
pub fn compile(
    program: &Found,
    job: &Job,
    folder: &Path,
    scratch: &Path,
    drivers: &[PathBuf],
    env: &Variables,
) -> Result<PathBuf> {
    let (source, toolchain) = (program.path(), job.toolchain);
    let code = std::fs::read(source).map_err(Error::io("read", source))?;
    let language = language_of(source);

    let wrapper = toolchain.mpi.as_ref().map(|mpi| mpi.compiler.clone());
    let open_mpi = toolchain.mpi.as_ref().filter(|mpi| mpi.abi == MpiAbi::OpenMpi);
    let openshmem = open_mpi.map(|mpi| mpi.compiler.with_file_name("oshcc"));
    let openshmem =
        openshmem.filter(|it| toolchain.has_file(it) && String::from_utf8_lossy(&code).contains("shmem.h"));
    let compiler = match language {
        Some(language) => language.wrapper(toolchain)?,
        None => openshmem.or(wrapper).unwrap_or_else(|| "cc".into()),
    };
    let binary = folder.join(BINARY);
    let mut command = toolchain.command(compiler);
    // A compiler that is killed leaves its temporary files.
    command.env("TMPDIR", scratch);
    command.env("OSHMEM_CC", toolchain.env.get("OMPI_CC").map_or("cc", String::as_str));
    command.envs(language.into_iter().flat_map(|language| language.variables(toolchain)));
    command.envs(env.iter().filter(|(name, _)| OF_COMPILERS.contains(&name.as_str())));
    let homes = gpu_headers(job);
    let targets = toolchain
        .roots
        .iter()
        .map(|root| root.join(format!("targets/{}-linux/include", std::env::consts::ARCH)));
    for headers in
        homes.iter().cloned().chain(targets).filter(|_| language.is_none_or(|it| it.variable != "FC"))
    {
        command.arg("-idirafter").arg(headers);
    }
    // No optimisation, which would drop the very allocations that a reproducer leaks.
    command.args(["-g", "-pthread", "-o"]).arg(&binary).arg(source);
    command.arg("-Wl,--as-needed");
    if job.case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Rocm) {
        command.arg("-D__HIP_PLATFORM_AMD__").args(hip_runtime(toolchain, drivers));
    }
    command.args(drivers).args(["-lm", "-ldl", "-lrt"]);
    let command = container::enclose(
        tethered(&command, job, folder, scratch, homes)?,
        job,
        &job.namespaces,
        Some(program),
        folder,
        scratch,
    )?;
    // It has no name, under which a stranger's compiler could put another file.
    let mut log = tempfile::tempfile_in(scratch).map_err(Error::io("write to", scratch))?;
    let succeeded = succeeds(command, log.try_clone().map_err(Error::io("write to", scratch))?);
    if confinement::clean_up(job.case, folder, None).and(succeeded)? {
        return Ok(binary);
    }
    let mut said = Vec::new();
    log.rewind()
        .and_then(|()| log.take(1 << 20).read_to_end(&mut said))
        .map_err(Error::io("read from", scratch))?;
    let mut lines: Vec<_> = String::from_utf8_lossy(&said).lines().take(30).map(printable).collect();
    if lines.iter().any(|line| line.contains("different version of GNU Fortran")) {
        lines.push(
            "note: name the gfortran that this MPI was built with in OMPI_FC or MPICH_FC, or include mpif.h"
                .into(),
        );
    }
    if job.case.is_confined() {
        lines.push(
            "note: a bundle sees only the system's folders, the toolchain and itself; --mount adds others"
                .into(),
        );
    } else if toolchain.container.is_some() {
        let lacks_compiler = lines.iter().any(|line| line.starts_with("rankle: cannot start"));
        let advice = match lacks_compiler {
            true => "install a C compiler and MPI's development files in the image, or pass a binary",
            false => "an image sees only the file's folder and the working one; --mount adds others",
        };
        lines.push(format!("note: {advice}"));
    }
    Err(Error::Program(format!("{source:?} does not compile on {}:\n{}", toolchain.name, lines.join("\n"))))
}

/// The folders in which the headers of CUDA and HIP may be.
fn gpu_headers(job: &Job) -> Vec<PathBuf> {
    // A stranger's compiler gets none of the user's variables, but these headers are a part of any toolchain.
    let of_user = |name: &str| {
        std::env::var(name).ok().filter(|_| job.case.is_confined() && job.toolchain.container.is_none())
    };
    let home = |(name, usual): (&str, &str)| {
        Path::new(job.toolchain.variable(name).or(of_user(name)).as_deref().unwrap_or(usual)).join("include")
    };
    let searched = Vec::from_iter(std::env::split_paths(&of_user("CPATH").unwrap_or_default()));
    let has_them = |folder: &PathBuf| {
        ["cuda.h", "crt", "hip"].iter().any(|it| folder.is_absolute() && folder.join(it).exists())
    };
    let homes = [("CUDA_HOME", "/usr/local/cuda"), ("ROCM_PATH", "/opt/rocm")].map(home);
    searched.into_iter().filter(has_them).chain(homes).collect()
}

/// `compiler`, under the shim. That ends it with us, and confines it if it is to compile a stranger's code.
fn tethered(
    compiler: &Command,
    job: &Job,
    folder: &Path,
    scratch: &Path,
    headers: Vec<PathBuf>,
) -> Result<Command> {
    let (mut shim, env) = (Command::new(job.payload.file(SHIM)?), super::environment::of_command(compiler));
    match confinement::of(job, folder, scratch, env.clone())? {
        None => job.start_in_folder(shim.arg("tether").envs(env)),
        Some(mut confinement) => {
            confinement.readable.extend(headers);
            let file = scratch.join("confinement.json");
            write_json(&file, &confinement).map_err(Error::io("write", &file))?;
            let mode = if job.toolchain.container.is_some() { "tether-contained" } else { "tether-confined" };
            shim.env_clear().arg(mode).arg(file)
        }
    };
    shim.arg(compiler.get_program()).args(compiler.get_args());
    Ok(shim)
}

/// Closing the input of the tethered `command`, as waiting for it does, ends the compiler.
fn succeeds(mut command: Command, errors: std::fs::File) -> Result<bool> {
    const PATIENCE: Duration = Duration::from_secs(600);
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).spawn();
    let (mut child, start) =
        (spawned.map_err(Error::io("start", command.get_program().as_ref()))?, Instant::now());
    while matches!(child.try_wait(), Ok(None)) && !is_interrupted() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(2));
    }
    match child.wait().is_ok_and(|status| status.success()) {
        _ if is_interrupted() => Err(Error::Interrupted),
        false if start.elapsed() >= PATIENCE => {
            Err(Error::Program("the compiler did not end in 10 minutes".into()))
        }
        succeeded => Ok(succeeded),
    }
}

/// The runtime that goes with the toolchain's HIP headers, whose structures differ between releases.
fn hip_runtime(toolchain: &Toolchain, drivers: &[PathBuf]) -> Option<PathBuf> {
    if drivers.is_empty() {
        return toolchain.find_library("libamdhip64.so");
    }
    let name = format!("libamdhip64.so.{}", toolchain.package("hip")?.version.numbers().first()?);
    drivers.iter().find(|driver| driver.ends_with(&name)).cloned()
}
