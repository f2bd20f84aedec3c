//! The headers and libraries of CUDA and HIP.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rankle_toolchain::cuda_headers;

use super::{Build, libraries};
use crate::case::resolved;
use crate::privacy::Secrets;
use crate::workload::{Language, Workload};
use crate::{Case, Config, DeviceKind, Error, Result, Sources, Toolchain};

/// Matches the start of the names of the headers that come with NVIDIA's runtime and driver.
const CUDA_HEADERS: &str = r"cuda[\w/]*(?:\.h|>)|cuComplex|nvml\.h|(?:driver|vector|builtin)_types\.h";

/// What a compiler needs for the job's kind of device.
pub struct Support {
    pub words: Vec<OsString>,
    /// The folders outside the toolchain that the arguments name.
    pub folders: Vec<PathBuf>,
}

impl Support {
    /// Collects the arguments for `build`. `drivers` are the virtual drivers, and empty where the vendor's own libraries run.
    pub fn of(build: &Build, drivers: &[PathBuf]) -> Self {
        let (case, toolchain) = (build.job.case, build.job.toolchain);
        let kind = case.device.as_ref().map(|device| device.kind);
        let pinned = pinned_cuda(case, toolchain, build.job.config);
        let mut folders = installed_headers(case, toolchain);
        folders.extend(pinned.iter().map(|home| home.join("include")));

        let mut words = Vec::new();
        for folder in folders.iter().filter(|_| build.language() != Language::Fortran) {
            words.extend(["-idirafter".into(), folder.into()]);
        }
        if build.language() == Language::Cuda {
            // nvcc includes this header implicitly.
            words.extend(["-include".into(), "cuda_runtime.h".into()]);
        }
        if kind == Some(DeviceKind::Rocm) {
            words.push("-D__HIP_PLATFORM_AMD__".into());
            words.extend(rocm_runtimes(toolchain, &folders, drivers));
        }
        if kind == Some(DeviceKind::Cuda) && drivers.is_empty() {
            // From a toolkit anywhere else, an untrusted job gets only the headers.
            let is_visible = |folder: &&PathBuf| {
                !case.is_confined()
                    || folder.starts_with("/usr")
                    || folder.starts_with(build.job.config.cache.root())
            };
            words.extend(real_cuda(folders.iter().filter(is_visible), toolchain));
        }
        // So that the user's `-lcudart` finds the virtual one.
        words.extend(drivers.iter().filter_map(|it| it.parent()).flat_map(|it| ["-L".into(), it.into()]));
        words.extend(drivers.iter().map(OsString::from));
        Self { words, folders }
    }
}

/// The folder of the CUDA that rankle has installed, if `case` is to be compiled against it.
fn pinned_cuda(case: &Case, toolchain: &Toolchain, config: &Config) -> Option<PathBuf> {
    let has_cuda = case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Cuda);
    cuda_headers(config).filter(|_| has_cuda && toolchain.container.is_none())
}

/// The folders in which the machine or the toolchain may have the headers of CUDA and HIP.
fn installed_headers(case: &Case, toolchain: &Toolchain) -> Vec<PathBuf> {
    // An untrusted job's compiler gets none of the user's variables, but these headers count as part of any
    // toolchain.
    let of_user =
        |name: &str| std::env::var(name).ok().filter(|_| case.is_confined() && toolchain.container.is_none());
    let home = |(name, usual): (&str, &str)| {
        Path::new(toolchain.variable(name).or(of_user(name)).as_deref().unwrap_or(usual)).join("include")
    };
    let searched = Vec::from_iter(std::env::split_paths(&of_user("CPATH").unwrap_or_default()));
    let has_them = |folder: &PathBuf| {
        ["cuda.h", "crt", "hip"].iter().any(|it| folder.is_absolute() && folder.join(it).exists())
    };
    let homes = [("CUDA_HOME", "/usr/local/cuda"), ("ROCM_PATH", "/opt/rocm")].map(home);
    let target = format!("targets/{}-linux/include", std::env::consts::ARCH);
    let targets = toolchain.roots.iter().map(|root| root.join(&target));
    searched.into_iter().filter(has_them).chain(homes).chain(targets).collect()
}

/// Returns the arguments that link the machine's driver, and the runtime beside the first of `headers` that has one.
fn real_cuda<'a>(headers: impl Iterator<Item = &'a PathBuf>, toolchain: &Toolchain) -> Vec<OsString> {
    let runtimes =
        headers.flat_map(|it| ["lib64", "lib"].map(|lib| it.with_file_name(lib).join("libcudart.so")));
    let fits = |runtime: &PathBuf| {
        cfg!(target_arch = "x86_64") || !runtime.iter().any(|part| part == "x86_64-linux")
    };
    let runtime = runtimes.filter(fits).find(|runtime| toolchain.has_file(runtime));
    let mut words = Vec::new();
    if let Some((runtime, folder)) = runtime.as_deref().and_then(|it| Some((it, it.parent()?))) {
        words.extend([runtime.into(), "-L".into(), folder.into(), "-L".into(), folder.join("stubs").into()]);
        words.extend(libraries::run_path(folder));
        words.extend(
            Some(folder.join("stubs/libcuda.so")).filter(|it| toolchain.has_file(it)).map(OsString::from),
        );
    }
    words
}

/// Returns the arguments that link the toolchain's own HIP and ROCr, or else the stand-in that goes with its headers.
fn rocm_runtimes(toolchain: &Toolchain, headers: &[PathBuf], drivers: &[PathBuf]) -> Vec<OsString> {
    if !drivers.is_empty() {
        return Vec::from_iter(stand_in_hip(toolchain, headers, drivers).map(OsString::from));
    }
    let libraries = DeviceKind::Rocm.runtime_libraries().iter().filter_map(|it| toolchain.find_library(it));
    // They may need a later libstdc++ than the compiler's, and find their own when they are loaded.
    libraries.map(OsString::from).chain(["-Wl,--allow-shlib-undefined".into()]).collect()
}

/// The stand-in for the release of HIP whose `headers` the program gets, since structures differ between releases.
fn stand_in_hip(toolchain: &Toolchain, headers: &[PathBuf], drivers: &[PathBuf]) -> Option<PathBuf> {
    let of_headers = || {
        let own = toolchain.library_path.iter().map(|folder| folder.with_file_name("include"));
        let mut files = own.chain(headers.iter().cloned()).map(|folder| folder.join("hip/hip_version.h"));
        let text = files.find_map(|file| std::fs::read_to_string(file).ok())?;
        text.lines().find_map(|line| line.strip_prefix("#define HIP_VERSION_MAJOR")?.trim().parse().ok())
    };
    let of_package = toolchain.package("hip").and_then(|hip| hip.version.numbers().first().copied());
    let name = format!("libamdhip64.so.{}", of_package.or_else(of_headers)?);
    drivers.iter().find(|driver| driver.ends_with(&name)).cloned()
}

/// Fails if the source has GPU kernels, on which a host compiler's errors would not name the cause.
pub fn refuse_kernels(build: &Build) -> Result<()> {
    let compiler = match build.language() {
        Language::Cuda => "nvcc",
        Language::Hip => "hipcc",
        _ => return Ok(()),
    };
    match build.sources.have_kernels() {
        true => Err(Error::Program(format!(
            "{:?} has GPU kernels, and rankle compiles only host code; build it with {compiler} and pass the binary",
            build.source
        ))),
        false => Ok(()),
    }
}

impl Case {
    /// Whether the program cannot be compiled on `toolchain` until `rankle toolchain install cuda-headers` has run.
    pub fn lacks_cuda_headers(&self, toolchain: &Toolchain, config: &Config) -> bool {
        let Workload::Program(program) = &self.workload else { return false };
        let has_cuda = self.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Cuda);
        // An image brings its own.
        if !has_cuda
            || !program.is_source()
            || toolchain.container.is_some()
            || cuda_headers(config).is_some()
        {
            return false;
        }
        let includes_them = program.language() == Some(Language::Cuda)
            || Sources::of(self, &config.env, &Secrets::default()).is_some_and(|sources| {
                sources.include(CUDA_HEADERS) || sources.headers_of(self).any(|headers| headers.include_cuda)
            });
        let variable =
            |name| config.env.get(name).or(self.env.get(name)).cloned().or(toolchain.variable(name));
        let lists = ["CPATH", "C_INCLUDE_PATH"].map(variable);
        let named = lists.iter().flatten().flat_map(|list| list.split(':'));
        let named = named.chain(program.flag_paths().map(|it| it.path)).chain(["/usr/include"]);
        let named = named.map(|folder| resolved(&self.working_folder(), folder.as_ref()));
        let mut folders = installed_headers(self, toolchain).into_iter().chain(named);
        includes_them && !folders.any(|folder| folder.join("cuda_runtime_api.h").is_file())
    }
}
