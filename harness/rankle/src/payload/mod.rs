//! The payload is all that runs on a rank: the shim, `inject`, the rank programs and the virtual drivers.

mod compile;
mod sources;

use std::path::{Path, PathBuf};

use rankle_device_model::LIBRARIES;
use rankle_toolchain::Mpi;

use crate::{Config, Error, Result, Toolchain};

const VARIABLE: &str = "RANKLE_PAYLOAD";
pub(crate) const SHIM: &str = "rankle-shim";
pub(crate) const INJECT: &str = "librankle_inject.so";
pub(crate) const LOADER: &str = "rankle-loader";

/// Finds the payload's files: in the folder that `RANKLE_PAYLOAD` names, then in `rankle-payload` beside
/// the executable, then in the cache, where they are built from sources that this crate carries.
#[derive(Debug, Clone)]
pub struct Payload {
    prebuilt: Vec<PathBuf>,
    config: Config,
}

impl Payload {
    /// The payload for these settings. Nothing is built yet.
    pub fn new(config: &Config) -> Self {
        let named = std::env::var_os(VARIABLE).and_then(|folder| std::path::absolute(folder).ok());
        let beside = std::env::current_exe().ok().map(|exe| exe.with_file_name("rankle-payload"));
        Self { prebuilt: named.into_iter().chain(beside).collect(), config: config.clone() }
    }

    /// Where in the cache this release's payload is built.
    pub fn cache_folder(&self) -> PathBuf {
        self.config.cache.root().join("payload").join(format!(
            "{}-{}",
            std::env::consts::ARCH,
            sources::VERSION
        ))
    }

    /// Whether all that jobs on `toolchain` need is there.
    pub fn is_built_for(&self, toolchain: &Toolchain) -> bool {
        let program = toolchain.mpi.iter().map(mpi_program_name);
        compile::common_files().map(|file| file.name).chain(program).all(|name| self.find(&name).is_some())
    }

    /// Builds what jobs on `toolchain` need and is not there. An MPI takes the build tools.
    pub fn build_for(&self, toolchain: &Toolchain) -> Result<()> {
        if toolchain.mpi.is_some() {
            self.mpi_program(toolchain)?;
        }
        compile::common_files().try_for_each(|file| self.file(&file.name).map(drop))
    }

    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        let folders = self.prebuilt.iter().cloned().chain([self.cache_folder()]);
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// One of the files that do not depend on a stack.
    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        self.find_or_build(name, None)
    }

    pub(crate) fn mpi_program(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let mpi =
            toolchain.mpi.as_ref().ok_or_else(|| Error::Payload(format!("{} has no MPI", toolchain.name)))?;
        self.find_or_build(&mpi_program_name(mpi), Some(toolchain))
    }

    /// The virtual drivers that go on the search path together.
    pub(crate) fn drivers(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let libraries = LIBRARIES.iter().filter(|library| library.folder == folder);
        libraries.map(|library| self.file(&format!("{folder}/{}", library.installed))).collect()
    }

    fn find_or_build(&self, name: &str, mpi: Option<&Toolchain>) -> Result<PathBuf> {
        if let Some(path) = self.find(name) {
            return Ok(path);
        }
        let _lock = self.config.cache.lock("payload")?;
        if self.find(name).is_none() {
            compile::build(&self.config, &self.cache_folder(), mpi.map(|toolchain| (toolchain, name)))?;
        }
        self.find(name).ok_or_else(|| Error::Payload(format!("the payload has no {name}")))
    }
}

/// One build serves every MPI with the same ABI and soname.
fn mpi_program_name(mpi: &Mpi) -> String {
    format!("rankle-mpi-{}-{}", mpi.abi, soname(&mpi.library))
}

fn soname(library: &Path) -> String {
    let real = library.canonicalize().unwrap_or_else(|_| library.to_owned());
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    match name.split_once(".so.") {
        Some((stem, version)) => format!("{stem}.so.{}", version.split('.').next().unwrap_or_default()),
        None => name.into_owned(),
    }
}
