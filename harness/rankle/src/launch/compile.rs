//! Compiling a user's C file against the job's toolchain.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rankle_formats::output::printable;
use rankle_toolchain::MpiAbi;

use super::environment::Variables;
use super::{Job, container};
use crate::{DeviceKind, Error, Result, Toolchain};

/// The program goes into `folder`, beside a copy of its source.
pub fn compile(
    source: &Path,
    job: &Job,
    folder: &Path,
    scratch: &Path,
    drivers: &[PathBuf],
    env: &Variables,
) -> Result<PathBuf> {
    let toolchain = job.toolchain;
    let code = std::fs::read(source).map_err(Error::io("read", source))?;
    let copy = folder.join("program.c");
    std::fs::write(&copy, &code).map_err(Error::io("write", &copy))?;

    let wrapper = toolchain.mpi.as_ref().map(|mpi| mpi.compiler.clone());
    let open_mpi = toolchain.mpi.as_ref().filter(|mpi| mpi.abi == MpiAbi::OpenMpi);
    let openshmem = open_mpi.map(|mpi| mpi.compiler.with_file_name("oshcc"));
    let openshmem =
        openshmem.filter(|it| toolchain.has_file(it) && String::from_utf8_lossy(&code).contains("shmem.h"));
    let compiler = openshmem.or(wrapper).unwrap_or_else(|| "cc".into());
    let binary = folder.join("program");
    let mut command = toolchain.command(&compiler);
    command.env("OSHMEM_CC", toolchain.env.get("OMPI_CC").map_or("cc", String::as_str));
    command.envs(
        env.iter().filter(|(name, _)| ["CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH"].contains(&name.as_str())),
    );
    let homes = [("CUDA_HOME", "/usr/local/cuda"), ("ROCM_PATH", "/opt/rocm")];
    let homes = homes
        .map(|(name, usual)| Path::new(toolchain.variable(name).as_deref().unwrap_or(usual)).join("include"));
    let targets = toolchain
        .roots
        .iter()
        .map(|root| root.join(format!("targets/{}-linux/include", std::env::consts::ARCH)));
    for headers in homes.into_iter().chain(targets) {
        command.arg("-idirafter").arg(headers);
    }
    // No optimisation, which would drop the very allocations that a reproducer leaks.
    command.args(["-g", "-pthread", "-o"]).arg(&binary).arg(source);
    command.arg("-Wl,--as-needed");
    if job.case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Rocm) {
        command.arg("-D__HIP_PLATFORM_AMD__").args(hip_runtime(toolchain, drivers));
    }
    command.args(drivers).args(["-lm", "-ldl", "-lrt"]);
    let mut command = container::enclose(command, job, folder, scratch)?;
    let output = command.stdin(Stdio::null()).output().map_err(Error::io("run the compiler", &compiler))?;
    if output.status.success() {
        return Ok(binary);
    }
    let lines: Vec<_> = String::from_utf8_lossy(&output.stderr).lines().take(30).map(printable).collect();
    Err(Error::Program(format!("{source:?} does not compile on {}:\n{}", toolchain.name, lines.join("\n"))))
}

/// The runtime that goes with the toolchain's HIP headers, whose structures differ between releases.
fn hip_runtime(toolchain: &Toolchain, drivers: &[PathBuf]) -> Option<PathBuf> {
    if drivers.is_empty() {
        return toolchain.find_library("libamdhip64.so");
    }
    let name = format!("libamdhip64.so.{}", toolchain.package("hip")?.version.numbers().first()?);
    drivers.iter().find(|driver| driver.ends_with(&name)).cloned()
}
