//! The command line of a rank.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rankle_formats::output::printable;
use rankle_protocol::workload::{Program, RankProgram, Workload};

use super::environment::Variables;
use crate::payload::LOADER;
use crate::{Error, Payload, Result, Toolchain};

/// A C file is compiled into `folder`, against `toolchain` and the libraries in `drivers`.
pub fn command(
    workload: &Workload,
    toolchain: &Toolchain,
    payload: &Payload,
    folder: &Path,
    drivers: &[PathBuf],
    env: &Variables,
) -> Result<Vec<String>> {
    let (path, arguments) = match workload {
        Workload::Program(program) if is_c(program) => {
            (compile(&find(program, toolchain)?, toolchain, folder, drivers, env)?, &program.args[..])
        }
        Workload::Program(program) => (find(program, toolchain)?, &program.args[..]),
        ours if ours.needs().program == RankProgram::Mpi => (payload.mpi_program(toolchain)?, &[][..]),
        _ => (payload.file(LOADER)?, &[][..]),
    };
    Ok([&[super::text(&path)?], arguments].concat())
}

fn is_c(program: &Program) -> bool {
    program.path.extension().is_some_and(|extension| extension == "c")
}

/// The user's program, as an absolute path.
pub fn find(program: &Program, toolchain: &Toolchain) -> Result<PathBuf> {
    let path = &program.path;
    let here = std::path::absolute(path).ok().filter(|path| path.is_file());
    let found = if is_c(program) { here.clone() } else { search(path, toolchain) };
    found.or_else(|| here.clone().filter(|path| is_executable(path))).ok_or_else(|| match here {
        Some(_) => Error::Program(format!("the program {path:?} is not executable, and is no C file")),
        None => Error::Program(format!("there is no program {path:?}")),
    })
}

/// As a shell would with the toolchain's `PATH`.
pub fn search(name: &Path, toolchain: &Toolchain) -> Option<PathBuf> {
    let inherited = toolchain.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    let mut folders = toolchain.bin_path.clone();
    folders.extend(std::env::split_paths(&inherited.unwrap_or_default()));
    if name.components().count() > 1 {
        folders = vec![PathBuf::new()];
    }
    let mut candidates = folders.iter().filter_map(|folder| std::path::absolute(folder.join(name)).ok());
    candidates.find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn compile(
    source: &Path,
    toolchain: &Toolchain,
    folder: &Path,
    drivers: &[PathBuf],
    env: &Variables,
) -> Result<PathBuf> {
    let code = std::fs::read(source).map_err(Error::io("read", source))?;
    let copy = folder.join("program.c");
    std::fs::write(&copy, &code).map_err(Error::io("write", &copy))?;

    let wrapper = toolchain.mpi.as_ref().map(|mpi| mpi.compiler.clone());
    let openshmem = wrapper.as_ref().map(|wrapper| wrapper.with_file_name("oshcc"));
    let openshmem = openshmem.filter(|it| it.exists() && String::from_utf8_lossy(&code).contains("shmem.h"));
    let compiler = openshmem.or(wrapper).unwrap_or_else(|| "cc".into());
    let binary = folder.join("program");
    let mut command = toolchain.command(&compiler);
    command.env("OSHMEM_CC", toolchain.env.get("OMPI_CC").map_or("cc", String::as_str));
    command.envs(
        env.iter().filter(|(name, _)| ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"].contains(&name.as_str())),
    );
    let cuda = std::env::var_os("CUDA_HOME").map_or("/usr/local/cuda".into(), PathBuf::from).join("include");
    let targets = toolchain
        .roots
        .iter()
        .map(|root| root.join(format!("targets/{}-linux/include", std::env::consts::ARCH)));
    for headers in [cuda].into_iter().chain(targets).filter(|folder| folder.is_dir()) {
        command.arg("-idirafter").arg(headers);
    }
    // No optimisation, which would drop the very allocations that a reproducer leaks.
    command.args(["-g", "-pthread", "-o"]).arg(&binary).arg(source);
    command.arg("-Wl,--as-needed").args(drivers).args(["-lm", "-ldl", "-lrt"]);
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run the compiler", &compiler))?;
    if output.status.success() {
        return Ok(binary);
    }
    let lines: Vec<_> = String::from_utf8_lossy(&output.stderr).lines().take(30).map(printable).collect();
    Err(Error::Program(format!("{source:?} does not compile on {}:\n{}", toolchain.name, lines.join("\n"))))
}
