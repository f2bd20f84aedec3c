//! Finds out which libraries an installation has, and their versions.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{inherited, output, which};
use crate::toolchain::{library_folders, library_in};
use crate::{Mpi, MpiAbi, Package, Source, Toolchain, Version};

/// The macros in `mpi.h` that give a version, derivatives before what they derive from.
const MPICH_FAMILY: [(&str, &str); 5] = [
    ("cray-mpich", "CRAY_MPICH_VERSION"),
    ("intel-mpi", "I_MPI_VERSION"),
    ("mvapich", "MVAPICH_VERSION"),
    ("mvapich", "MVAPICH2_VERSION"),
    ("mpich", "MPICH_VERSION"),
];

/// Adds the MPI behind the wrapper `compiler`.
pub(crate) fn mpi(toolchain: &mut Toolchain, compiler: PathBuf) -> Result<(), String> {
    let ask = |flag| output(toolchain.command(&compiler).arg(flag));
    let line = ask("-show").or_else(|reason| ask("--cray-print-opts=all").map_err(|_| reason));
    let words = line.as_deref().ok().and_then(shlex::split).unwrap_or_default();
    let flags = |flag: &'static str| words.iter().filter_map(move |word| word.strip_prefix(flag));
    // The wrapper's own prefix stands in where it cannot answer, as when its path has spaces.
    let real = compiler.canonicalize().unwrap_or_else(|_| compiler.clone());
    let prefix = real.ancestors().nth(2).unwrap_or(Path::new("/"));

    let mut headers = flags("-I").map(PathBuf::from).chain([prefix.join("include")]);
    let header = headers.find_map(|folder| fs::read(folder.join("mpi.h")).ok()).ok_or_else(|| {
        let why = line.as_ref().err().map_or(String::new(), |reason| format!(" ({reason})"));
        format!("{compiler:?} -show names no folder with mpi.h{why}")
    })?;
    let (abi, name, version) = identify(&String::from_utf8_lossy(&header))
        .ok_or_else(|| format!("the mpi.h of {compiler:?} is of neither Open MPI's nor MPICH's family"))?;

    let folders: Vec<PathBuf> = flags("-L").map(PathBuf::from).chain(library_folders(prefix)).collect();
    let is_c_interface =
        |name: &&str| name.starts_with("mpi") && !["fort", "cxx", "gtl"].iter().any(|it| name.contains(it));
    let mut names =
        flags("-l").filter(is_c_interface).chain(["mpi", "mpich"]).map(|name| format!("lib{name}.so"));
    let library = names
        .find_map(|name| folders.iter().find_map(|folder| library_in(folder, &name)))
        .ok_or_else(|| format!("{compiler:?} links no shared MPI library"))?;

    if let Some(called) = words.first() {
        replace_conda_compilers(toolchain, abi, called);
    }
    add(toolchain, name, version, &library);
    toolchain.mpi = Some(Mpi { abi, compiler, library });
    Ok(())
}

/// The wrappers in a conda environment call conda's compilers, which few environments have.
fn replace_conda_compilers(toolchain: &mut Toolchain, abi: MpiAbi, called: &str) {
    let programs = [toolchain.bin_path.clone(), inherited("PATH")].concat();
    if !called.contains("-conda") || which(called, &programs).is_some() {
        return;
    }
    let family = if abi == MpiAbi::OpenMpi { "OMPI" } else { "MPICH" };
    for (language, compiler) in [("CC", "cc"), ("CXX", "c++"), ("FC", "gfortran")] {
        let name = format!("{family}_{language}");
        if toolchain.variable(&name).is_none() {
            toolchain.env.insert(name, compiler.into());
        }
    }
}

/// Adds the MPI of an image that has its launcher and its library, but nothing to compile against.
pub(crate) fn mpi_without_wrapper(toolchain: &mut Toolchain, programs: &[PathBuf]) -> Option<()> {
    const FAMILIES: [(MpiAbi, &str, &str, &[&str]); 2] = [
        (MpiAbi::OpenMpi, "openmpi", "(Open", &["libmpi.so.40"]),
        (MpiAbi::Mpich, "mpich", "HYDRA", &["libmpich.so.12", "libmpi.so.12"]),
    ];
    let launcher = ["mpirun", "mpiexec", "mpiexec.hydra"].iter().find_map(|name| which(name, programs))?;
    let printed = output(toolchain.command(launcher).arg("--version")).ok()?;
    let (abi, name, _, sonames) = FAMILIES.into_iter().find(|(_, _, sign, _)| printed.contains(sign))?;
    let version = printed.split_whitespace().find_map(|word| word.parse().ok())?;
    let library = sonames.iter().find_map(|soname| toolchain.find_library(soname))?;
    add(toolchain, name, version, &library);
    toolchain.mpi = Some(Mpi { abi, compiler: "mpicc".into(), library });
    Some(())
}

fn identify(header: &str) -> Option<(MpiAbi, &'static str, Version)> {
    let define = |name: &str| {
        header.lines().find_map(|line| {
            let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
            (words.next()? == "define" && words.next()? == name).then(|| words.next())?
        })
    };
    if let [Some(major), Some(minor), Some(release)] =
        ["MAJOR", "MINOR", "RELEASE"].map(|part| define(&format!("OMPI_{part}_VERSION")))
    {
        return Some((MpiAbi::OpenMpi, "openmpi", format!("{major}.{minor}.{release}").parse().ok()?));
    }
    MPICH_FAMILY.into_iter().find_map(|(package, name)| {
        Some((MpiAbi::Mpich, package, define(name)?.trim_matches('"').parse().ok()?))
    })
}

/// The launcher that belongs to its MPI. Debian installs both families side by side, under suffixes.
pub(crate) fn launcher(toolchain: &Toolchain, programs: &[PathBuf]) -> Option<PathBuf> {
    let mpi = toolchain.mpi.as_ref()?;
    let names: &[&str] = match mpi.abi {
        // It has no Hydra, and a Cray's mpiexec is another program.
        _ if toolchain.package("cray-mpich").is_some() => &["srun"],
        MpiAbi::OpenMpi => &["mpirun.openmpi", "mpirun"],
        MpiAbi::Mpich => &["mpiexec.hydra", "mpiexec", "srun"],
    };
    let beside = mpi.compiler.parent().map(Path::to_owned);
    [beside.as_slice(), programs]
        .into_iter()
        .find_map(|folders| names.iter().find_map(|name| which(name, folders)))
}

/// Adds UCX, which only its own tool knows the full version of.
pub(crate) fn ucx(toolchain: &mut Toolchain, programs: &[PathBuf]) -> Option<()> {
    let tool = which("ucx_info", programs)?.canonicalize().ok()?;
    let printed = output(toolchain.command(&tool).arg("-v")).ok()?;
    let version = printed.lines().next()?.split([' ', '=']).find_map(|word| word.parse().ok())?;
    let library =
        library_folders(tool.ancestors().nth(2)?).find_map(|folder| library_in(&folder, "libucp.so"));
    add(toolchain, "ucx", version, &library?);
    Some(())
}

/// Adds NCCL, whose file carries its version.
pub(crate) fn nccl(toolchain: &mut Toolchain) -> Option<()> {
    let library = toolchain.find_library("libnccl.so")?.canonicalize().ok()?;
    let version: Version = library.file_name()?.to_str()?.strip_prefix("libnccl.so.")?.parse().ok()?;
    (version.numbers().len() >= 3).then(|| add(toolchain, "nccl", version, &library))
}

fn add(toolchain: &mut Toolchain, name: &str, version: Version, library: &Path) {
    toolchain.packages.push(Package::new(name, version, Source::Detected));
    toolchain.add_folder_of(library);
}
