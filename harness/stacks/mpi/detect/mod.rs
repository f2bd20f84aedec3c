//! Finds an installed MPI through its compiler wrapper, and tells which one it is.

pub mod cray;

use std::fs;
use std::path::{Path, PathBuf};

use super::Detector;
use crate::process::{inherited, output, which};
use crate::stack::{macro_value, read_text};
use crate::toolchain::{library_folders, library_in};
use crate::{Mpi, MpiAbi, Package, Source, Toolchain, Version};

pub(super) const DETECTOR: Detector =
    Detector { package: cray::GTL, detect: |search, _| cray::finish(search.toolchain) };

/// The macros in an MPI's headers that give a version, derivatives before what they derive from.
const MPICH_FAMILY: [(&str, &str); 5] = [
    (cray::MPI, "CRAY_MPICH_VERSION"),
    ("intel-mpi", "I_MPI_VERSION"),
    ("mvapich", "MVAPICH_VERSION"),
    ("mvapich", "MVAPICH2_VERSION"),
    ("mpich", "MPICH_VERSION"),
];

/// The compiler wrapper of the toolchain's MPI, if there is one among `programs`.
pub(crate) fn wrapper(toolchain: &Toolchain, programs: &[PathBuf]) -> Option<PathBuf> {
    cray::compiler(toolchain, programs).or_else(|| which("mpicc", programs))
}

/// Adds the MPI behind the wrapper `compiler`.
pub(crate) fn add_by_wrapper(toolchain: &mut Toolchain, compiler: PathBuf) -> Result<(), String> {
    let ask = |flag| output(toolchain.command(&compiler).arg(flag));
    // Cray's driver passes `-show` on to its compiler, which may have a meaning of its own for it.
    let line = match compiler.ends_with("cc") {
        true => ask(cray::PRINT_OPTIONS).or_else(|reason| ask("-show").map_err(|_| reason)),
        false => ask("-show").or_else(|reason| ask(cray::PRINT_OPTIONS).map_err(|_| reason)),
    };
    let words = line.as_deref().ok().and_then(shlex::split).unwrap_or_default();
    // Cray's driver writes `-Wl,--as-needed,-lmpi_cray,--no-as-needed`.
    let options = || {
        words
            .iter()
            .flat_map(|word| word.strip_prefix("-Wl,").map_or(vec![&**word], |it| it.split(',').collect()))
    };
    let flags = |flag: &'static str| options().filter_map(move |word| word.strip_prefix(flag));
    // The wrapper's own prefix stands in where it cannot answer, as when its path has spaces.
    let real = compiler.canonicalize().unwrap_or_else(|_| compiler.clone());
    let prefix = real.ancestors().nth(2).unwrap_or(Path::new("/"));

    let mut searched = flags("-I").map(PathBuf::from).chain([prefix.join("include")]);
    let headers = searched.find(|folder| folder.join("mpi.h").is_file()).ok_or_else(|| {
        let why = line.as_ref().err().map_or(String::new(), |reason| format!(" ({reason})"));
        format!("{compiler:?} -show names no folder with mpi.h{why}")
    })?;
    let (abi, name, version) = identify(toolchain, &headers)
        .ok_or_else(|| format!("the mpi.h of {compiler:?} is of neither Open MPI's nor MPICH's family"))?;

    let folders: Vec<PathBuf> = flags("-L").map(PathBuf::from).chain(library_folders(prefix)).collect();
    let is_c_interface = |name: &&str| {
        name.starts_with("mpi") && !["fort", "f90", "cxx", "gtl"].iter().any(|it| name.contains(it))
    };
    let mut names =
        flags("-l").filter(is_c_interface).chain(["mpi", "mpich"]).map(|name| format!("lib{name}.so"));
    let library = names
        .find_map(|name| folders.iter().find_map(|folder| library_in(folder, &name)))
        .ok_or_else(|| format!("{compiler:?} links no shared MPI library"))?;
    let library = named_by_linker_script(&library).unwrap_or(library);

    if let Some(called) = words.first().filter(|word| !word.starts_with('-')) {
        replace_conda_compilers(toolchain, abi, called);
    }
    add(toolchain, name, version, &library);
    toolchain.mpi = Some(Mpi { abi, compiler, library });
    Ok(())
}

/// A wheel cannot hold links, so the `libmpi.so` of MPICH's is a text such as `INPUT(libmpi.so.12)`.
fn named_by_linker_script(library: &Path) -> Option<PathBuf> {
    const LONGEST_SCRIPT: u64 = 4096;
    let is_short = library.metadata().ok()?.len() <= LONGEST_SCRIPT;
    let script = is_short.then(|| fs::read_to_string(library).ok())??;
    let (_, inputs) = script.split_once("INPUT").or_else(|| script.split_once("GROUP"))?;
    let name = inputs.split(|c: char| c.is_whitespace() || "(),".contains(c)).find(|it| !it.is_empty())?;
    Some(library.parent()?.join(name)).filter(|path| path.is_file())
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
pub(crate) fn add_without_wrapper(toolchain: &mut Toolchain, programs: &[PathBuf]) -> Option<()> {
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

/// The MPI whose `mpi.h` is in `folder`.
fn identify(toolchain: &Toolchain, folder: &Path) -> Option<(MpiAbi, &'static str, Version)> {
    // Cray's mpi.h itself has only the version of the MPICH that it derives from.
    let headers = ["mpi.h", "cray_version.h"].map(|name| read_text(&folder.join(name))).join("\n");
    if let [Some(major), Some(minor), Some(release)] =
        ["MAJOR", "MINOR", "RELEASE"].map(|part| macro_value(&headers, &format!("OMPI_{part}_VERSION")))
    {
        return Some((MpiAbi::OpenMpi, "openmpi", format!("{major}.{minor}.{release}").parse().ok()?));
    }
    MPICH_FAMILY.into_iter().find_map(|(package, name)| {
        let stated = macro_value(&headers, name).and_then(|text| text.trim_matches('"').parse().ok());
        let of_module = || cray::version_of_module(toolchain, folder).filter(|_| package == cray::MPI);
        Some((MpiAbi::Mpich, package, stated.or_else(of_module)?))
    })
}

/// The launcher that belongs to its MPI. Debian installs both families side by side, under suffixes.
pub(crate) fn launcher(toolchain: &Toolchain, programs: &[PathBuf]) -> Option<PathBuf> {
    let mpi = toolchain.mpi.as_ref()?;
    let names: &[&str] = match mpi.abi {
        // It has no Hydra, and a Cray's mpiexec is another program.
        _ if toolchain.package(cray::MPI).is_some() => &["srun"],
        MpiAbi::OpenMpi => &["mpirun.openmpi", "mpirun"],
        MpiAbi::Mpich => &["mpiexec.hydra", "mpiexec", "srun"],
    };
    let beside = mpi.compiler.parent().map(Path::to_owned);
    [beside.as_slice(), programs]
        .into_iter()
        .find_map(|folders| names.iter().find_map(|name| which(name, folders)))
}

fn add(toolchain: &mut Toolchain, name: &str, version: Version, library: &Path) {
    toolchain.packages.push(Package::new(name, version, Source::Detected));
    toolchain.add_folder_of(library);
}
