//! Finds out which libraries an installation has, and their versions.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{inherited, output, which};
use crate::toolchain::{library_folders, library_in};
use crate::{Mpi, MpiAbi, Package, Source, Toolchain, Version, cray};

/// The macros in an MPI's headers that give a version, derivatives before what they derive from.
const MPICH_FAMILY: [(&str, &str); 5] = [
    (cray::MPI, "CRAY_MPICH_VERSION"),
    ("intel-mpi", "I_MPI_VERSION"),
    ("mvapich", "MVAPICH_VERSION"),
    ("mvapich", "MVAPICH2_VERSION"),
    ("mpich", "MPICH_VERSION"),
];

/// Adds the MPI behind the wrapper `compiler`.
pub(crate) fn mpi(toolchain: &mut Toolchain, compiler: PathBuf) -> Result<(), String> {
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

/// The MPI whose `mpi.h` is in `folder`.
fn identify(toolchain: &Toolchain, folder: &Path) -> Option<(MpiAbi, &'static str, Version)> {
    // Cray's mpi.h itself has only the version of the MPICH that it derives from.
    let headers = ["mpi.h", "cray_version.h"].map(|name| read_header(&folder.join(name))).join("\n");
    if let [Some(major), Some(minor), Some(release)] =
        ["MAJOR", "MINOR", "RELEASE"].map(|part| define(&headers, &format!("OMPI_{part}_VERSION")))
    {
        return Some((MpiAbi::OpenMpi, "openmpi", format!("{major}.{minor}.{release}").parse().ok()?));
    }
    MPICH_FAMILY.into_iter().find_map(|(package, name)| {
        let stated = define(&headers, name).and_then(|text| text.trim_matches('"').parse().ok());
        let of_module = || cray::version_of_module(toolchain, folder).filter(|_| package == cray::MPI);
        Some((MpiAbi::Mpich, package, stated.or_else(of_module)?))
    })
}

fn read_header(path: &Path) -> String {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    text.trim_start_matches('\u{feff}').to_owned()
}

/// The first word of the macro `name` in `header`.
fn define<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header.lines().find_map(|line| {
        let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
        (words.next()? == "define" && words.next()? == name).then(|| words.next())?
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

/// Adds NCCL. Its file's name carries its version, but in a wheel only its header does.
pub(crate) fn nccl(toolchain: &mut Toolchain) -> Option<()> {
    let library = toolchain.find_library("libnccl.so")?.canonicalize().ok()?;
    let version = version_in_name(&library).filter(|version| version.numbers().len() >= 3).or_else(|| {
        let header = read_header(&library.ancestors().nth(2)?.join("include/nccl.h"));
        let [major, minor, patch] = ["NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"].map(|it| define(&header, it));
        format!("{}.{}.{}", major?, minor?, patch?).parse().ok()
    })?;
    add(toolchain, "nccl", version, &library);
    Some(())
}

/// The version in the fullest name of `library`. Wheels and some archives have copies of a file in place of links.
pub(crate) fn version_in_name(library: &Path) -> Option<Version> {
    let real = library.canonicalize().ok()?;
    let (name, size) = (real.file_name()?.to_str()?, real.metadata().ok()?.len());
    let versions = fs::read_dir(real.parent()?).ok()?.flatten().filter_map(|entry| {
        let other = entry.file_name().into_string().ok()?;
        let is_same = (other == name || other.starts_with(&format!("{name}.")))
            && entry.path().metadata().is_ok_and(|file| file.len() == size);
        other.split_once(".so.").filter(|_| is_same)?.1.parse::<Version>().ok()
    });
    versions.max_by_key(|version| version.numbers().len())
}

fn add(toolchain: &mut Toolchain, name: &str, version: Version, library: &Path) {
    toolchain.packages.push(Package::new(name, version, Source::Detected));
    toolchain.add_folder_of(library);
}
