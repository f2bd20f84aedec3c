//! Building the payload with cargo.

use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use rankle_text::output::printable;
use rankle_text::tell;
use rankle_toolchain::{BuildTools, ProcessGuard, cray};

use super::parts::{File, MPI_PACKAGE};
use super::{PayloadPart, sources};
use crate::{Config, Error, Result, Toolchain, soname};

fn work_folder(config: &Config) -> PathBuf {
    config.cache.root().join("payload").join(format!("{}-build", std::env::consts::ARCH))
}

/// Removes all that cargo has built. The caller holds the cache's lock.
pub fn start_afresh(config: &Config) -> Result<()> {
    let target = work_folder(config).join("target");
    match fs::remove_dir_all(&target) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io("remove", &target)(error)),
        _ => Ok(()),
    }
}

/// Builds `parts` into `folder` in one run of cargo, and with a toolchain the MPI program under the given name.
/// The caller holds the cache's lock.
pub fn build(
    config: &Config,
    folder: &Path,
    tools: Option<&BuildTools>,
    parts: &[PayloadPart],
    mpi: Option<(&Toolchain, &str)>,
) -> Result<()> {
    let work = work_folder(config);
    sources::unpack(&work.join("src"))?;
    let mut build = build_command(cargo(), mpi.map(|(toolchain, _)| toolchain));
    build.args(["build", "--profile", "payload", "--target-dir"]).arg(work.join("target"));
    build.args(config.offline.then_some("--offline")).current_dir(work.join("src"));
    build.envs(tools.map(|tools| ("CARGO_ENCODED_RUSTFLAGS", link_against(&tools.sysroot))));
    // When rankle runs inside a test, these are meant for the build of that test.
    for variable in ["CARGO_BUILD_TARGET", "CARGO_BUILD_BUILD_DIR", "RUSTC_WORKSPACE_WRAPPER"] {
        build.env_remove(variable);
    }

    // Cargo chooses the dependencies' features by the packages that it is given. With the common ones always among
    // them, it chooses the same each time, and compiles no dependency twice.
    let mut files = PayloadPart::Common.files();
    files.extend(parts.iter().filter(|part| **part != PayloadPart::Common).flat_map(|part| part.files()));
    let output = work.join("target/payload");
    if let Some((toolchain, name)) = mpi {
        build.envs(mpi_variables(tools, toolchain)?);
        tell!("Building the rank programs for {} (once)", printable(&toolchain.name));
        files.push(File { name: name.into(), package: MPI_PACKAGE, built: MPI_PACKAGE, symlinks: &[] });
    } else if let Some(first) = parts.first() {
        tell!("Building {} (once)", first.description());
    }
    // The MPI program changes that choice. So once the tools for it are there, it is named even if it is not built.
    let packages = files.iter().map(|file| file.package).chain(tools.map(|_| MPI_PACKAGE));
    let programs = files.iter().map(|file| file.built).filter(|built| !built.ends_with(".so"));
    build.args(packages.flat_map(|package| ["-p", package]));
    run(build.arg("--lib").args(programs.flat_map(|program| ["--bin", program])), config)?;
    if let Some((toolchain, _)) = mpi {
        check_linked(&output.join(MPI_PACKAGE), toolchain)?;
    }

    for file in files.iter().filter(|file| !folder.join(&file.name).exists()) {
        let path = folder.join(&file.name);
        config.cache.create(path.parent().unwrap_or(folder))?;
        install(&output.join(file.built), &path, file.symlinks).map_err(Error::io("write", &path))?;
    }
    rankle_toolchain::inventory::take(folder).map_err(Error::io("list the files of", folder))
}

/// A command for a step of the build, in which a Cray's modules choose neither the MPI nor the linker.
fn build_command(program: impl AsRef<Path>, toolchain: Option<&Toolchain>) -> Command {
    let mut command = toolchain.map_or_else(|| Command::new(program.as_ref()), |it| it.command(&program));
    let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let path = own.map(OsString::from).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| !cray::has_compilers(folder));
    command.envs(std::env::join_paths(folders).map(|path| ("PATH", path)));
    // `mpi-sys` prefers these to `MPICC`.
    command.env_remove("MPI_PKG_CONFIG").env_remove("CRAY_MPICH_DIR");
    command
}

/// Fails if `program` was linked against another MPI. It would stay in the cache, and fail every later job.
fn check_linked(program: &Path, toolchain: &Toolchain) -> Result<()> {
    let needed = soname::needed_by(program);
    match toolchain.mpi.as_ref().and_then(|mpi| soname::stated_by(&mpi.library)) {
        Some(wanted) if !needed.contains(&wanted) => Err(Error::Payload(printable(&format!(
            "the rank program for {} was linked against {}, and not against its {wanted}; \
             unload the modules of any other MPI",
            toolchain.name,
            needed.join(", ")
        )))),
        _ => Ok(()),
    }
}

/// Flags that take the C library from `sysroot`. The compiler's own folders would still come first, and so
/// would those of an MPI that is installed beside the machine's C library.
fn link_against(sysroot: &Path) -> String {
    let root = sysroot.display();
    let flags = [
        format!("-Lnative={root}/usr/lib64"),
        format!("-Clink-arg=--sysroot={root}"),
        format!("-Clink-arg=-B{root}/usr/lib64"),
        // This machine's libgcc and MPI may need a later one, but they are not shipped.
        "-Clink-arg=-Wl,--allow-shlib-undefined".into(),
    ];
    flags.join("\x1f")
}

pub fn cargo() -> PathBuf {
    let named = std::env::var_os("CARGO").map(PathBuf::from);
    let of_rustup = || which::which(std::env::home_dir()?.join(".cargo/bin/cargo")).ok();
    let found = named.filter(|path| path.is_file()).or_else(|| which::which("cargo").ok()).or_else(of_rustup);
    found.unwrap_or_else(|| "cargo".into())
}

fn mpi_variables(tools: Option<&BuildTools>, toolchain: &Toolchain) -> Result<Vec<(&'static str, OsString)>> {
    let mut variables =
        Vec::from_iter(toolchain.mpi.iter().map(|mpi| ("MPICC", mpi.compiler.clone().into())));
    // `mpi-sys` asks cargo to watch `CFLAGS` but not `MPICC`. Without a new value it would keep another MPI's bindings.
    let mut flags = std::env::var_os("CFLAGS").unwrap_or_default();
    flags.push(format!(" -DRANKLE_BUILD={}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()));
    variables.push(("CFLAGS", flags));
    match tools {
        Some(tools) => {
            let headers = build_command("cc", None).arg("-print-file-name=include").output();
            let headers =
                headers.map_err(|error| Error::Payload(format!("cannot run the C compiler cc: {error}")))?;
            let flag = format!("-I{}", String::from_utf8_lossy(&headers.stdout).trim());
            variables.push((
                "BINDGEN_EXTRA_CLANG_ARGS",
                shlex::try_quote(&flag).unwrap_or_default().as_ref().into(),
            ));
            variables.push(("LIBCLANG_PATH", tools.libclang_dir.clone().into()));
        }
        None if std::env::var_os("LIBCLANG_PATH").is_some() => {}
        None => {
            let name = &toolchain.name;
            return Err(Error::Payload(format!(
                "the rank program for {name} is not built; run `rankle toolchain install {name}`, or set LIBCLANG_PATH"
            )));
        }
    }
    Ok(variables)
}

fn run(command: &mut Command, config: &Config) -> Result<()> {
    let cannot_run = |error| {
        Error::Payload(format!(
            "cannot run cargo to build the payload: {error}; install Rust, or set RANKLE_PAYLOAD"
        ))
    };
    let guard = ProcessGuard::attach(command).map_err(Error::io("start", "/bin/sh".as_ref()))?;
    let command = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut cargo = command.spawn().map_err(cannot_run)?;
    let errors = cargo.stderr.take();
    let reader = std::thread::spawn(move || {
        let mut said = Vec::new();
        let _ = errors.map(|mut errors| errors.read_to_end(&mut said));
        said
    });
    while !reader.is_finished() && !crate::is_interrupted() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    if crate::is_interrupted() {
        drop(guard);
        let _ = cargo.wait();
        return Err(Error::Interrupted);
    }
    let status = cargo.wait().map_err(cannot_run)?;
    guard.release();
    if status.success() {
        return Ok(());
    }
    let text = String::from_utf8_lossy(&reader.join().unwrap_or_default()).into_owned();
    let work = work_folder(config);
    let is_ours = |line: &str| line.contains(&*work.to_string_lossy());
    if text.lines().any(|line| line.contains("No space left on device") && is_ours(line)) {
        return Err(Error::io("build the payload in", &work)(std::io::Error::from_raw_os_error(
            libc::ENOSPC,
        )));
    }
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("Compiling ")).collect();
    let last: Vec<_> = lines[lines.len().saturating_sub(40)..].iter().map(|line| printable(line)).collect();
    let hint = if config.offline { " offline (`rankle toolchain install` builds it ahead)" } else { "" };
    let note = format!("note: if files of an earlier build are damaged, delete {work:?}");
    Err(Error::Payload(format!("cannot build the payload{hint}:\n{}\n{note}", last.join("\n"))))
}

/// Installs a built file atomically and last, since its presence means that it is built.
pub fn install(built: &Path, path: &Path, symlinks: &[&str]) -> std::io::Result<()> {
    for link in symlinks.iter().map(|name| path.with_file_name(name)).filter(|link| !link.is_symlink()) {
        symlink(path.file_name().unwrap_or_default(), link)?;
    }
    let partial = path.with_file_name("partial");
    let _ = fs::remove_file(&partial);
    // Not a copy: a file that one thread has open for writing while another forks cannot be run.
    fs::hard_link(built, &partial).or_else(|_| fs::copy(built, &partial).map(drop))?;
    fs::set_permissions(&partial, fs::Permissions::from_mode(0o755))?;
    fs::rename(partial, path)
}

#[cfg(test)]
mod tests {
    use rankle_toolchain::{Mpi, MpiAbi, Origin};

    use super::*;
    use crate::soname::tests::library;

    #[test]
    fn a_crays_modules_do_not_reach_the_build() {
        let mut toolchain = Toolchain::new("mine", Origin::Site);
        let variables = [
            ("CRAY_MPICH_DIR", "/opt/cray/pe/mpich/9.0.1/ofi/gnu/12.3"),
            ("MPI_PKG_CONFIG", "mpich"),
            ("PATH", "/opt/cray/pe/craype/2.7.35/bin:/usr/bin"),
        ];
        toolchain.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        let mut shell = build_command("/bin/sh", Some(&toolchain));
        shell.args(["-c", "echo ${CRAY_MPICH_DIR-unset} ${MPI_PKG_CONFIG-unset} $PATH"]);
        assert_eq!(shell.output().unwrap().stdout, b"unset unset /usr/bin\n");
    }

    #[test]
    fn a_program_for_another_mpi_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let mpi = |name: &str| library(folder.path().join(name), &[&format!("-Wl,-soname,{name}")]);
        let (ours, other) = (mpi("libmpi.so.40"), mpi("libmpi_cray.so.12"));
        let mut toolchain = Toolchain::new("mine", Origin::Site);
        toolchain.mpi = Some(Mpi { abi: MpiAbi::OpenMpi, compiler: "mpicc".into(), library: ours.clone() });
        let check = |mpi: &Path| {
            check_linked(&library(folder.path().join("program"), &[mpi.to_str().unwrap()]), &toolchain)
        };
        check(&ours).unwrap();
        let refusal = check(&other).unwrap_err().to_string();
        assert!(
            refusal.contains("against libmpi_cray.so.12") && refusal.contains("its libmpi.so.40"),
            "{refusal}"
        );
    }
}
