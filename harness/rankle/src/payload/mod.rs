//! The payload is all that runs on a rank: the shim, `inject`, the rank programs and the virtual drivers.

mod compile;
mod damage;
mod prebuilt;
mod sources;

use std::path::PathBuf;

use rankle_device_model::{LIBRARIES, Library};
use rankle_text::tell;
use rankle_toolchain::inventory::{self, Depth};
use rankle_toolchain::{CacheLock, Located, Mpi, MpiAbi, build_tools, cray, locate};

use crate::soname;
use crate::workload::RankProgram;
use crate::{Case, Config, Error, Result, Toolchain};

pub(crate) const SHIM: &str = "rankle-shim";
pub(crate) const INJECT: &str = "librankle_inject.so";
pub(crate) const LIBC_HOOKS: &str = "librankle_libc_hooks.so";
pub(crate) const LOADER: &str = "rankle-loader";
const SURVEY: &str = "rankle-survey";
const CONFORMANCE: &str = "rankle-conformance";

/// Finds the payload's files: in the folder that `RANKLE_PAYLOAD` names, then in `rankle-payload` beside
/// the executable or in a test's target folder, then in the cache, where they are built from sources that
/// this crate carries.
#[derive(Debug, Clone)]
pub struct Payload {
    prebuilt: Vec<PathBuf>,
    /// Prebuilt folders of another release or platform.
    passed_over: Vec<PathBuf>,
    config: Config,
    /// Whether a payload that needs this machine's glibc will not do.
    portable: bool,
}

impl Payload {
    /// The payload for these settings. Nothing is built yet.
    pub fn new(config: &Config) -> Self {
        let (prebuilt, passed_over) = prebuilt::places().partition(|folder| prebuilt::is_ours(folder));
        Self { prebuilt, passed_over, config: config.clone(), portable: false }
    }

    /// The payload that loads in any container image. Building it takes the build tools.
    #[must_use]
    pub fn for_images(&self) -> Self {
        Self { portable: true, ..self.clone() }
    }

    pub(crate) fn for_toolchain(&self, toolchain: &Toolchain) -> Self {
        Self { portable: self.portable || toolchain.container.is_some(), ..self.clone() }
    }

    /// The program that [`Image::survey`](rankle_toolchain::container::Image::survey) runs.
    pub fn survey_program(&self) -> Result<PathBuf> {
        self.for_images().file(SURVEY)
    }

    /// The program that runs one conformance check or measurement on a driver.
    pub fn conformance_program(&self) -> Result<PathBuf> {
        self.file(CONFORMANCE)
    }

    /// The libraries of the virtual driver for this kind of device, which are all in one folder.
    pub fn virtual_driver(&self, kind: crate::DeviceKind) -> Result<Vec<PathBuf>> {
        self.drivers(kind.name())
    }

    /// The toolchain that must be installed before the rank program for `toolchain` can be built, if any.
    pub fn needs_pin(&self, toolchain: &Toolchain) -> Option<&'static str> {
        let (name, payload) = (self.mpi_program_name(toolchain)?, self.for_toolchain(toolchain));
        let mpi = toolchain.mpi.as_ref().filter(|_| self.cannot_build_with(toolchain));
        mpi.filter(|_| payload.find(&name).is_none()).map(|mpi| substitute_mpi(mpi).0)
    }

    /// Where in the cache this release's payload is built, if the build tools are installed.
    pub fn cache_folder(&self) -> PathBuf {
        self.config.cache.root().join("payload").join(release())
    }

    /// Whether all that jobs on `toolchain` need is there.
    pub fn is_built_for(&self, toolchain: &Toolchain) -> bool {
        let mut names = compile::common_files().map(|file| file.name).chain(self.mpi_program_name(toolchain));
        names.all(|name| self.for_toolchain(toolchain).find(&name).is_some())
    }

    /// Fails if `case` needs a file that is not there, and there is no Rust to build it with.
    pub(crate) fn check_obtainable(&self, case: &Case, toolchain: &Toolchain) -> Result<()> {
        let is_ours = !case.workload.is_program() && case.workload.needs().program == RankProgram::Mpi;
        let mut names =
            [SHIM.to_owned()].into_iter().chain(self.mpi_program_name(toolchain).filter(|_| is_ours));
        if compile::cargo().is_file() || names.all(|name| self.for_toolchain(toolchain).find(&name).is_some())
        {
            return Ok(());
        }
        let remedy = "install Rust, or use a tarball of rankle, which has them";
        Err(Error::Payload(format!("the rank programs for {} are not built: {remedy}", toolchain.name)))
    }

    /// Builds what jobs on `toolchain` need and is not there. An MPI takes the build tools.
    pub fn build_for(&self, toolchain: &Toolchain) -> Result<()> {
        if toolchain.mpi.is_some() {
            self.mpi_program(toolchain)?;
        }
        compile::common_files().try_for_each(|file| self.for_toolchain(toolchain).file(&file.name).map(drop))
    }

    /// Where it is built without the build tools, against this machine's own glibc.
    fn native_folder(&self) -> PathBuf {
        self.cache_folder().with_extension("native")
    }

    /// Where its files are looked for, in order.
    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let native = (!self.portable).then(|| self.native_folder());
        self.prebuilt.iter().cloned().chain([self.cache_folder()]).chain(native)
    }

    /// A damaged file counts as missing.
    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        self.folders().find(|folder| damage::is_intact(folder, name)).map(|folder| folder.join(name))
    }

    /// One of the files that do not depend on a stack.
    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        self.find_or_build(name, None)
    }

    pub(crate) fn mpi_program(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let name = self
            .mpi_program_name(toolchain)
            .ok_or_else(|| Error::Payload(format!("{} has no MPI", toolchain.name)))?;
        let payload = self.for_toolchain(toolchain);
        match self.needs_pin(toolchain).map(|pin| locate(pin, &self.config)).transpose()? {
            None => payload.find_or_build(&name, Some(toolchain)),
            Some(Located::Ready(pinned)) => payload.find_or_build(&name, Some(&pinned)),
            Some(_) => Err(not_built(&toolchain.name)),
        }
    }

    /// The virtual drivers that go on the search path together.
    pub(crate) fn drivers(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let libraries = LIBRARIES.iter().filter(|library| library.folder == folder);
        let driver = |library: &Library| {
            let path = self.file(&format!("{folder}/{}", library.installed))?;
            prebuilt::restore_links(&path, library.symlinks)
                .map_err(Error::io("restore the links to", &path))?;
            Ok(path)
        };
        libraries.map(driver).collect()
    }

    /// Whether `toolchain` runs the program that was built for the pinned MPI of its ABI.
    pub(crate) fn uses_substitute_mpi(&self, toolchain: &Toolchain) -> bool {
        let Some(mpi) = &toolchain.mpi else { return false };
        let is_prebuilt = |name: String| self.prebuilt.iter().any(|folder| folder.join(&name).is_file());
        // MPICH's family has one ABI under many sonames, whereas Open MPI's soname is the version of its ABI.
        self.cannot_build_with(toolchain)
            || mpi.abi == MpiAbi::Mpich
                && self.find(&program_name(mpi.abi, &soname::of(&mpi.library))).is_none()
                && is_prebuilt(program_name(mpi.abi, substitute_mpi(mpi).1))
    }

    /// An image has no Rust, and the compiler among packages that a bundle chose must not run unconfined.
    /// The `mpi` crate cannot ask Cray's compiler driver for its flags, and Cray MPICH has MPICH's ABI.
    fn cannot_build_with(&self, toolchain: &Toolchain) -> bool {
        toolchain.container.is_some()
            || self.config.cache.pinned(&toolchain.name).is_some()
            || toolchain.package(cray::MPI).is_some()
    }

    fn mpi_program_name(&self, toolchain: &Toolchain) -> Option<String> {
        let mpi = toolchain.mpi.as_ref()?;
        let soname = if self.uses_substitute_mpi(toolchain) {
            substitute_mpi(mpi).1.into()
        } else {
            soname::of(&mpi.library)
        };
        Some(program_name(mpi.abi, &soname))
    }

    fn find_or_build(&self, name: &str, mpi: Option<&Toolchain>) -> Result<PathBuf> {
        if let Some(path) = self.find(name) {
            return Ok(path);
        }
        let _lock = self.lock()?;
        if self.find(name).is_none() {
            for folder in &self.passed_over {
                tell!("Not using {folder:?}, which is for another release or platform");
            }
            for path in self.prebuilt.iter().map(|folder| folder.join(name)).filter(|path| path.exists()) {
                tell!("Not using {path:?}, which is damaged; unpack or copy it again");
            }
            self.discard_damage(name)?;
            let tools = build_tools(&self.config);
            let folder = match tools {
                Some(_) => self.cache_folder(),
                None if self.portable => return Err(not_built("TOOLCHAIN")),
                None => self.native_folder(),
            };
            compile::build(&self.config, &folder, tools.as_ref(), mpi.map(|toolchain| (toolchain, name)))?;
        }
        self.find(name).ok_or_else(|| Error::Payload(format!("cargo built a damaged {name}; try again")))
    }

    /// Waits for any other build, unless the run is interrupted.
    fn lock(&self) -> Result<CacheLock> {
        let notice = std::sync::Once::new();
        loop {
            match self.config.cache.try_lock("payload")? {
                Some(lock) => return Ok(lock),
                None if crate::is_interrupted() => return Err(Error::Interrupted),
                None => notice.call_once(|| tell!("Waiting for another build of the rank programs")),
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    /// Reads all of it that is in the cache, and removes what has changed, so that this is built again.
    pub fn verify(&self) -> Result<()> {
        if self.damaged(SHIM).is_empty() {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.discard_damage(SHIM)
    }

    /// Its files in the cache that are there and not as they were built. `wanted` is one to look at in any case.
    fn damaged(&self, wanted: &str) -> Vec<PathBuf> {
        let mut damaged = std::collections::BTreeSet::new();
        for folder in [self.cache_folder(), self.native_folder()] {
            let names = compile::common_files().map(|file| file.name).chain([wanted.to_owned()]);
            let broken = names.filter(|name| !damage::is_intact(&folder, name)).map(PathBuf::from);
            let changed = inventory::changes(&folder, Depth::Contents).into_iter().flatten();
            damaged.extend(broken.chain(changed).map(|name| folder.join(name)).filter(|path| path.is_file()));
        }
        damaged.into_iter().collect()
    }

    /// The caller holds the lock.
    fn discard_damage(&self, wanted: &str) -> Result<()> {
        for path in self.damaged(wanted) {
            tell!("Repairing the rank programs: {path:?} is damaged");
            // First, since cargo's copy is a link to the same bytes, and cargo would take it for up to date.
            compile::start_afresh(&self.config)?;
            std::fs::remove_file(&path).map_err(Error::io("remove", &path))?;
        }
        Ok(())
    }
}

fn not_built(toolchain: &str) -> Error {
    Error::Payload(format!(
        "the rank programs for images are not built; run `rankle toolchain install {toolchain}`"
    ))
}

/// Names the payloads that can take each other's place.
fn release() -> String {
    format!("{}-{}", std::env::consts::ARCH, sources::VERSION)
}

/// Where there is no Rust, an MPI runs the program of a pinned one with its ABI. This is that pin and its soname.
pub(crate) fn substitute_mpi(mpi: &Mpi) -> (&'static str, &'static str) {
    pinned_mpi(mpi.abi)
}

fn pinned_mpi(abi: MpiAbi) -> (&'static str, &'static str) {
    match abi {
        MpiAbi::OpenMpi => ("openmpi-5.0.11", "libmpi.so.40"),
        MpiAbi::Mpich => ("mpich-5.0.2", "libmpi.so.12"),
    }
}

/// One build serves every MPI with the same ABI and soname.
fn program_name(abi: MpiAbi, soname: &str) -> String {
    format!("rankle-mpi-{abi}-{soname}")
}
