//! What a job needs to know about the stack that it runs on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Version;
use crate::container::Container;
use crate::stack::PackageSpec;

rankle_protocol::named_enum! {
    /// Where a toolchain comes from.
    #[non_exhaustive]
    pub enum Origin as "origin" {
        /// Packages whose builds and hashes ship with rankle.
        Pinned = "pinned",
        /// Packages that were chosen when they were installed.
        Resolved = "resolved",
        /// Whatever the machine has.
        System = "system",
        /// Described in `rankle.toml`.
        Site = "site",
        /// A container image.
        Image = "image",
    }
}

impl Origin {
    /// Whether rankle installs such a toolchain from packages.
    pub fn is_packaged(self) -> bool {
        matches!(self, Self::Pinned | Self::Resolved)
    }
}

rankle_protocol::named_enum! {
    /// Where a package came from.
    #[non_exhaustive]
    pub enum Source as "source" {
        /// A conda package.
        CondaForge = "conda-forge",
        /// A wheel.
        Pypi = "pypi",
        /// A Debian package.
        Debian = "debian",
        /// Found on the machine.
        Detected = "detected",
        /// Only stated, in `rankle.toml` or in the name of a toolchain.
        Declared = "declared",
        /// A part of the user's own stack, which came with the case and not with the toolchain.
        User = "user",
    }
}

rankle_protocol::named_enum! {
    /// A family of MPI libraries that can run the same binary.
    pub enum MpiAbi as "MPI ABI" {
        /// Open MPI and its derivatives.
        OpenMpi = "openmpi",
        /// MPICH, MVAPICH, Intel MPI and Cray MPICH.
        Mpich = "mpich",
    }
}

/// One part of a toolchain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Package {
    /// rankle's name for it, whatever its source calls it: `ucx`, not `libucx-cu12`.
    pub name: String,
    /// Its version.
    pub version: Version,
    /// The conda build string, the wheel's tags, or Debian's whole version.
    pub build: Option<String>,
    /// Where it came from.
    pub source: Source,
    /// The hash of the archive that it was installed from.
    pub sha256: Option<String>,
}

impl Package {
    /// A package of which only the name and version are known.
    pub fn new(name: impl Into<String>, version: Version, source: Source) -> Self {
        Self { name: name.into(), version, build: None, source, sha256: None }
    }

    /// Whether the package is a communication library, and not just a dependency of one.
    pub fn is_stack(&self) -> bool {
        !matches!(self.source, Source::CondaForge | Source::Debian)
            || PackageSpec::built_in().any(|it| it.name == self.name)
    }
}

/// A toolchain's MPI.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mpi {
    /// Which binaries it can run.
    pub abi: MpiAbi,
    /// The C compiler wrapper. Run it with the toolchain's environment.
    pub compiler: PathBuf,
    /// The shared library that holds the C interface.
    pub library: PathBuf,
}

/// A stack that is ready to run on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Toolchain {
    /// The name by which the toolchain was asked for.
    pub name: String,
    /// Where the toolchain comes from.
    pub origin: Origin,
    /// The toolchain's folders, with links resolved. A library under none of them is foreign.
    pub roots: Vec<PathBuf>,
    /// The toolchain's packages, dependencies included.
    pub packages: Vec<Package>,
    /// Variables for its compiler, launcher and ranks, other than the three lists below.
    pub env: BTreeMap<String, String>,
    /// Goes in front of `PATH`.
    pub bin_path: Vec<PathBuf>,
    /// Goes in front of `LD_LIBRARY_PATH`.
    pub library_path: Vec<PathBuf>,
    /// Goes into each rank's `LD_PRELOAD`. A bare name is found through `library_path`.
    pub preload: Vec<PathBuf>,
    /// The program that starts ranks, if it has one.
    pub launcher: Option<PathBuf>,
    /// Arguments for the launcher.
    pub launcher_args: Vec<String>,
    /// Its MPI, if it has one.
    pub mpi: Option<Mpi>,
    /// The image that it is in, if it is not on the machine itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Container>,
    /// Whether the toolchain's programs inherit none of our environment variables.
    #[serde(skip)]
    pub is_isolated: bool,
    /// The files and folders of an interpreter that a confined job gets with it.
    #[serde(skip)]
    pub interpreter_files: Vec<PathBuf>,
}

impl Toolchain {
    /// A toolchain with nothing in it.
    pub fn new(name: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            roots: Vec::new(),
            packages: Vec::new(),
            env: BTreeMap::new(),
            bin_path: Vec::new(),
            library_path: Vec::new(),
            preload: Vec::new(),
            launcher: None,
            launcher_args: Vec::new(),
            mpi: None,
            container: None,
            is_isolated: false,
            interpreter_files: Vec::new(),
        }
    }

    /// The package called `name`.
    pub fn package(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    /// The toolchain's own copy of a library. `libucp.so` also finds `libucp.so.0`.
    pub fn find_library(&self, name: &str) -> Option<PathBuf> {
        match &self.container {
            Some(container) => container.files.iter().find(|file| is_version_of(file, name)).cloned(),
            None => self.library_folders().find_map(|folder| library_in(&folder, name)),
        }
    }

    /// Whether it has a program or a library at `path`.
    pub fn has_file(&self, path: &Path) -> bool {
        self.container.as_ref().map_or_else(|| path.is_file(), |it| it.files.iter().any(|file| file == path))
    }

    /// The value of a variable for its programs, before the search paths go in front.
    pub fn variable(&self, name: &str) -> Option<String> {
        let inherits = self.container.is_none() && !self.is_isolated;
        self.env.get(name).cloned().or_else(|| std::env::var(name).ok().filter(|_| inherits))
    }

    pub(crate) fn library_folders(&self) -> impl Iterator<Item = PathBuf> {
        let under_roots = self.roots.iter().flat_map(|root| library_folders(root).chain([root.clone()]));
        self.library_path.iter().cloned().chain(under_roots)
    }

    pub(crate) fn add_library_folder(&mut self, folder: PathBuf) {
        if folder.is_absolute() && folder.is_dir() && !self.library_path.contains(&folder) {
            self.add_root(&folder);
            self.library_path.push(folder);
        }
    }

    /// Adds a preload. One whose folder has a space goes by its bare name, since `LD_PRELOAD` is split at spaces.
    pub(crate) fn add_preload(&mut self, library: PathBuf) {
        match library.parent().zip(library.file_name()) {
            Some((folder, name)) if folder.to_string_lossy().contains(' ') => {
                if !self.library_path.iter().any(|known| known == folder) {
                    self.library_path.push(folder.to_owned());
                }
                self.preload.push(name.into());
            }
            _ => self.preload.push(library),
        }
    }

    /// Makes a root of the folder that really holds `library`, if there is such a file.
    pub(crate) fn add_folder_of(&mut self, library: &Path) {
        if let Some(folder) = library.canonicalize().ok().as_deref().and_then(Path::parent) {
            self.add_root(folder);
        }
    }

    pub(crate) fn add_root(&mut self, folder: &Path) {
        if let Ok(folder) = folder.canonicalize()
            && !self.roots.contains(&folder)
        {
            self.roots.push(folder);
        }
    }
}

/// The folders under `prefix` that exist and hold libraries by convention.
pub(crate) fn library_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    ["lib64", &multiarch(), "lib"].map(|folder| prefix.join(folder)).into_iter().filter(|path| path.is_dir())
}

/// Where Debian keeps the libraries within a prefix.
pub fn multiarch() -> String {
    format!("lib/{}-linux-gnu", std::env::consts::ARCH)
}

/// The file in `folder` that is the library `name`, or else a version of it.
pub fn library_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let exact = folder.join(name);
    if exact.is_file() {
        return Some(exact);
    }
    // A system's folder has thousands of files, and paths are slow to build and to take apart.
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let entries =
        names.filter(|it| it.as_encoded_bytes().starts_with(name.as_bytes())).map(|it| folder.join(it));
    entries.filter(|path| is_version_of(path, name) && path.is_file()).min()
}

/// Whether `file` is called `name`, with or without numbers after that.
pub fn is_version_of(file: &Path, name: &str) -> bool {
    let suffix = file.file_name().and_then(|file| file.to_str()?.strip_prefix(name));
    let is_numbers =
        |text: &str| text.starts_with('.') && text.chars().all(|c| c.is_ascii_digit() || c == '.');
    suffix.is_some_and(|suffix| suffix.is_empty() || is_numbers(suffix))
}
