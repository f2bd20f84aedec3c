//! Which build of a toolchain a case gets, and whether that can run on the case's device.

use std::borrow::Cow;
use std::path::PathBuf;

use rankle_toolchain::packaged::{Folder, PackageList, VirtualBuild};
use rankle_toolchain::stack::PackageSpec;
use rankle_toolchain::{Located, Prefix, library_in};

use super::Runner;
use crate::launch::static_runtime;
use crate::privacy::Secrets;
use crate::workload::Workload;
use crate::{Case, Config, Evidence, Result, Stack, Toolchain};

impl Runner {
    /// The settings with which to install or locate the toolchain called `name`, so that its build suits the device
    /// of `case`.
    #[doc(hidden)]
    pub fn config_for(&self, case: &Case, name: &str) -> Cow<'_, Config> {
        let mut config = Cow::Borrowed(&self.config);
        if case.device.is_some() && VirtualBuild::of(name).is_some() {
            config.to_mut().evidence = Some(self.evidence_for(case).to_string());
        }
        config
    }

    /// Whether `case` runs on a virtual device on which only some builds of `package` start.
    #[doc(hidden)]
    pub fn needs_virtual_build(&self, case: &Case, package: &PackageSpec) -> bool {
        case.device.as_ref().is_some_and(|device| package.virtual_builds == Some(device.kind))
            && self.evidence_for(case) == Evidence::Virtual
    }

    /// Why the build of a library that `case` would load on the toolchain called `name` cannot start there. Before
    /// the toolchain is installed, its name decides, which saves the download.
    #[doc(hidden)]
    pub fn why_unsuitable_build(&self, case: &Case, name: &str) -> Result<Option<String>> {
        let packages =
            Stack::built_in().iter().flat_map(|stack| stack.packages.iter().map(move |it| (stack, it)));
        for (stack, package) in packages.filter(|(_, package)| package.virtual_builds.is_some()) {
            let Some(library) = package.library.as_deref() else { continue };
            let (is_virtual, has_virtual_build) =
                (self.needs_virtual_build(case, package), VirtualBuild::of(name).is_some());
            let lacks_device = has_virtual_build && case.device.is_none();
            if !(is_virtual || lacks_device) || !self.uses(case, stack, library) {
                continue;
            }
            let reason = match self.locate_for(case, name)? {
                Located::Ready(toolchain) if lacks_device => static_runtime::lacked_by(library, &toolchain)
                    .map(|runtime| format!("{name} needs {runtime}, which a job gets only with a device")),
                Located::Ready(toolchain) => {
                    let copies = self.copies_of(library, case, &toolchain);
                    let none_starts = copies.iter().all(|copy| static_runtime::is_in(copy));
                    let first = copies.first().filter(|_| none_starts);
                    first.map(|_| {
                        static_runtime::complaint(&format!("the {library} of this job on {name}"), package)
                    })
                }
                Located::NotInstalled if !has_virtual_build && holds(name, package) => {
                    Some(static_runtime::complaint(name, package))
                }
                _ => None,
            };
            if reason.is_some() {
                return Ok(reason);
            }
        }
        Ok(None)
    }

    /// Why the last attempt to install the toolchain called `name` could not get it.
    pub(super) fn why_unobtainable(&self, case: &Case, name: &str) -> Option<String> {
        let packages = Prefix::of(name).and_then(|prefix| prefix.base).unwrap_or(name);
        Folder::of(packages, &self.config_for(case, name)).why_unobtainable()
    }

    /// Whether the ranks of `case` load the `library` of `stack`, as far as can be seen before they start.
    fn uses(&self, case: &Case, stack: &Stack, library: &str) -> bool {
        match self.sources_for(case, &Secrets::default()) {
            Some(sources) => case.uses(stack, &sources),
            None => case.libraries().any(|it| it == library),
        }
    }

    /// The copies of `library` that the loader may take: the toolchain's, and one that the program brings.
    fn copies_of(&self, library: &str, case: &Case, toolchain: &Toolchain) -> Vec<PathBuf> {
        // The files of an image cannot be read from here.
        if toolchain.container.is_some() {
            return Vec::new();
        }
        let folders = match (&case.workload, self.sources_for(case, &Secrets::default())) {
            (Workload::Program(program), Some(sources)) => {
                sources.search_path(case, program, self.overrides_for(case))
            }
            _ => Vec::new(),
        };
        let brought = folders.iter().find_map(|folder| library_in(folder, library));
        toolchain.find_library(library).into_iter().chain(brought).collect()
    }
}

/// Whether the toolchain called `name` is made of packages, and `package` is one of them.
fn holds(name: &str, package: &PackageSpec) -> bool {
    name.parse().is_ok_and(|PackageList(named)| named.iter().any(|(it, _)| *it == package))
}
