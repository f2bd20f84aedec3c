//! Decides which binaries count, and measures the images that some device loads from them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::arch::Target;
use super::files::{self, Binary, Found};
use super::host::{Module, Part, Vendor};
use super::image::Symbols;
use super::library::{self, Library};
use super::{Arch, Error, Progress, Result, cuda, hip, within, work};

const MAX_ARCHITECTURES: u64 = 128;

/// Libraries of the system and of the GPU's runtime, which nobody expects to find in a wheel.
const SYSTEM_LIBRARIES: [&str; 19] = [
    "ld-linux-aarch64",
    "ld-linux-x86-64",
    "libamdhip64",
    "libatomic",
    "libc",
    "libc++",
    "libcuda",
    "libcudart",
    "libdl",
    "libgcc_s",
    "libgfortran",
    "libgomp",
    "libm",
    "libnuma",
    "libpthread",
    "librt",
    "libstdc++",
    "libutil",
    "libz",
];

/// The modules of some binaries, as their headers list them. No image has been unpacked yet.
pub struct Contents {
    binaries: Vec<Binary>,
    architectures: BTreeSet<Arch>,
    missing_dependencies: Vec<String>,
    unused: Vec<PathBuf>,
}

impl Contents {
    /// Takes libraries, wheels and folders. Wheels and folders alone count with all that they hold.
    /// Beside a library, they are only searched for the dependencies that the loader would bring in.
    pub fn open(paths: &[impl AsRef<Path>], progress: &dyn Progress) -> Result<Self> {
        let (mut named, mut found) = (Vec::new(), Vec::new());
        for path in paths {
            match files::find(path.as_ref(), progress)? {
                Found::Binary(binary) => named.push(binary),
                Found::Collection(binaries) => found.extend(binaries),
            }
        }
        let first = paths.first().map_or(Path::new(""), AsRef::as_ref);
        if !named.is_empty() {
            let counted = with_dependencies(named, found);
            let is_used = |path: &&Path| counted.iter().any(|binary| binary.path.starts_with(path));
            let unused =
                paths.iter().map(AsRef::as_ref).filter(|path| !is_used(path)).map(Path::to_owned).collect();
            return Self::new(counted, || Error::NoDeviceCode.in_file(first)).map(|it| Self { unused, ..it });
        }
        // In a build folder, the object files' code is in the library too.
        if found.iter().any(|binary| binary.has_device_code() && !binary.layout.is_object_file) {
            found.retain(|binary| !binary.layout.is_object_file);
        }
        Self::new(found, || Error::NothingFound(first.to_owned()))
    }

    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::new(vec![Binary::scan(PathBuf::new(), bytes)?], || Error::NoDeviceCode)
    }

    fn new(mut binaries: Vec<Binary>, if_empty: impl FnOnce() -> Error) -> Result<Self> {
        let present: HashSet<_> = binaries.iter().flat_map(names).collect();
        let missing = (binaries.iter().filter(|binary| binary.has_device_code()))
            .flat_map(|binary| &binary.layout.needed)
            .filter(|name| !present.contains(name) && !SYSTEM_LIBRARIES.contains(&stem(name)));
        let missing_dependencies = Vec::from_iter(BTreeSet::from_iter(missing.cloned()));
        let mut seen = HashSet::new();
        binaries.retain(|binary| binary.has_device_code() && seen.insert(identity(binary)));
        let targets = binaries.iter().flat_map(|binary| &binary.layout.modules).flat_map(Module::targets);
        let architectures: BTreeSet<_> = targets.map(|target| target.arch.clone()).collect();
        within(architectures.len() as u64, MAX_ARCHITECTURES, "architectures")?;
        if architectures.is_empty() {
            return Err(if_empty());
        }
        Ok(Self { binaries, architectures, missing_dependencies, unused: Vec::new() })
    }

    /// The wheels and folders that were searched for a library's dependencies, and had none.
    pub fn unused(&self) -> &[PathBuf] {
        &self.unused
    }

    /// The architectures that there is code for.
    pub fn architectures(&self) -> impl Iterator<Item = &Arch> {
        self.architectures.iter()
    }

    /// Unpacks and measures, on all cores, the images that any of `devices` loads. The result is
    /// right for those devices only.
    pub fn measure_for(self, devices: &[Arch], progress: &dyn Progress) -> Result<Library> {
        self.measure(progress, |module| {
            devices.iter().filter_map(|device| Target::chosen(module.targets(), device)).collect()
        })
    }

    pub(crate) fn measure_all(self) -> Result<Library> {
        self.measure(&(), |module| module.targets().collect())
    }

    fn measure(self, progress: &dyn Progress, wanted: impl Fn(&Module) -> Vec<&Target>) -> Result<Library> {
        let (mut modules, mut jobs) = (Vec::new(), Vec::new());
        for (file, binary) in self.binaries.iter().enumerate() {
            for module in &binary.layout.modules {
                let wanted = wanted(module);
                for part in &module.parts {
                    let targets = Vec::from_iter(part.targets.iter().filter(|it| wanted.contains(it)));
                    if !targets.is_empty() {
                        jobs.push(Job {
                            binary,
                            module: modules.len(),
                            vendor: module.vendor,
                            part,
                            targets,
                        });
                    }
                }
                let (source, targets) = (module.source.clone(), module.targets().cloned().collect());
                modules.push(library::Module { file, source, targets, images: Vec::new() });
            }
        }
        // With the largest first, no core is left alone with a long job at the end.
        jobs.sort_by_key(|job| Reverse(job.part.range.len()));
        progress.start("Reading", jobs.iter().map(|job| job.part.range.len() as u64).sum());
        let symbols = Symbols::default();
        let measured = work::map(&jobs, |buffer, job| {
            let bytes = &job.binary.bytes()[job.part.range.clone()];
            let images = match job.vendor {
                Vendor::Cuda => {
                    cuda::measure(bytes, job.targets[0], buffer, &symbols).map(|image| vec![image])
                }
                Vendor::Hip => hip::measure(bytes, &job.targets, buffer, &symbols),
            };
            progress.advance(bytes.len() as u64);
            images.map_err(|error| error.in_file(&job.binary.path))
        });
        for (job, images) in jobs.iter().zip(measured) {
            modules[job.module].images.extend(images?);
        }
        Ok(Library {
            files: self.binaries.iter().map(|binary| binary.names[0].clone()).collect(),
            modules,
            symbols: symbols.into_list(),
            architectures: self.architectures,
            missing_dependencies: self.missing_dependencies,
        })
    }
}

struct Job<'a> {
    binary: &'a Binary,
    module: usize,
    vendor: Vendor,
    part: &'a Part,
    targets: Vec<&'a Target>,
}

/// Adds what the `counted` binaries need, and what that needs. The first with the right name is taken.
fn with_dependencies(mut counted: Vec<Binary>, mut others: Vec<Binary>) -> Vec<Binary> {
    let mut next = 0;
    while let Some(binary) = counted.get(next) {
        for needed in binary.layout.needed.clone() {
            let provides = |binary: &Binary| names(binary).any(|name| *name == needed);
            if !counted.iter().any(provides) {
                counted.extend(others.iter().position(provides).map(|index| others.remove(index)));
            }
        }
        next += 1;
    }
    counted
}

fn names(binary: &Binary) -> impl Iterator<Item = &String> {
    binary.names.iter().chain(&binary.layout.soname)
}

/// `libfoo` for `libfoo.so.1`.
fn stem(name: &str) -> &str {
    name.split_once(".so").map_or(name, |(stem, _)| stem)
}

/// Identifies a library across its copies. A wheel cannot hold links, so `libfoo.so` and `libfoo.so.1` are copies
/// there.
fn identity(binary: &Binary) -> (PathBuf, usize) {
    let name = match &binary.layout.soname {
        Some(soname) => soname.into(),
        None => binary.path.with_file_name(stem(&binary.names[0])),
    };
    (name, binary.bytes().len())
}
