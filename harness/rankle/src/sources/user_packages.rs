//! The packages of the user's own stacks, which join those of the toolchain that a case runs on.

use std::path::{Path, PathBuf};

use rankle_toolchain::stack::Installed;
use rankle_toolchain::{Package, Source, is_version_of, library_in};

use super::Sources;
use crate::{Case, Toolchain};

/// Finds the libraries and the versions of a case's own stacks.
pub(crate) struct UserPackages<'a> {
    pub case: &'a Case,
    /// The files of its program, if that is the user's.
    pub sources: Option<&'a Sources>,
    /// The libraries that its job has loaded, if it has run.
    pub loaded: &'a [PathBuf],
}

impl UserPackages<'_> {
    /// Adds the packages to `toolchain`, replacing any that were found earlier. Returns a warning for each library
    /// whose `version_from` gave no version.
    pub fn add_to(&self, toolchain: &mut Toolchain) -> Vec<String> {
        let mut warnings = Vec::new();
        toolchain.packages.retain(|package| package.source != Source::User);
        for package in self.case.stacks.iter().flat_map(|stack| stack.packages_or_itself()) {
            let version = match &package.library {
                None => package.version.clone(),
                Some(name) => self.find_library(name, toolchain).and_then(|library| {
                    let version = package.version_of(&Installed {
                        library: &library,
                        header_folders: self.sources.map_or(&[], |sources| &sources.header_folders),
                        may_read: &|file| self.may_read(file, &library, toolchain),
                    });
                    if version.is_none() && !package.version_from.is_empty() {
                        warnings.push(format!(
                            "the version_from of {} gives no version for {library:?}",
                            package.name
                        ));
                    }
                    version
                }),
            };
            // A user's stack may describe a package that the toolchain already has.
            let is_new =
                |version: &_| toolchain.package(&package.name).is_none_or(|it| it.version != *version);
            let version = version.filter(is_new);
            toolchain.packages.extend(version.map(|it| Package::new(package.name, it, Source::User)));
        }
        warnings
    }

    /// The copy of the library `name` that the job has loaded, or else the one that it would load.
    pub fn find_library(&self, name: &str, toolchain: &Toolchain) -> Option<PathBuf> {
        let mut folders = self.sources.iter().flat_map(|sources| &sources.library_folders);
        let loaded = self.loaded.iter().find(|file| is_version_of(file, name)).cloned();
        loaded
            .or_else(|| folders.find_map(|it| library_in(it, name)))
            .or_else(|| toolchain.find_library(name))
    }

    fn may_read(&self, file: &Path, library: &Path, toolchain: &Toolchain) -> bool {
        // The library is inside an image, and a host's file with the same path is another one.
        if toolchain.container.is_some() && toolchain.has_file(library) {
            return false;
        }
        // What an untrusted stack file reads is recorded, so it may read only what its confined job can.
        self.case.confined_to().is_none_or(|bundled| {
            let bundle = bundled.folder.canonicalize();
            file.canonicalize()
                .is_ok_and(|file| bundle.iter().chain(&toolchain.roots).any(|it| file.starts_with(it)))
        })
    }
}
