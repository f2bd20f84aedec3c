//! The builds of a package that run on a virtual device.
//!
//! A stock build may have its vendor's runtime linked in, which starts only on a real driver. A pin then lists
//! another build of the same release under `[virtual]`, and one name stands for either.

use std::path::Path;

use rankle_protocol::device::DeviceKind;

use super::pin::pins_of;
use super::{Archive, PackageList, Pin};
use crate::container::DeviceNodes;
use crate::stack::PackageSpec;
use crate::{Config, Prefix, Version};

/// What a toolchain is made of on a virtual device.
#[derive(Debug)]
pub struct VirtualBuild {
    /// The name of the toolchain without the package, if it has others.
    pub others: Option<String>,
    /// The package and what it needs. This is empty if there is no such build for this platform.
    pub archives: Vec<Archive>,
    package: &'static str,
    device: DeviceKind,
}

impl VirtualBuild {
    /// The virtual build of the toolchain called `name`, if it has one.
    pub fn of(name: &str) -> Option<Self> {
        let packages = Prefix::of(name).and_then(|prefix| prefix.base).unwrap_or(name);
        let PackageList(mut packages) = packages.parse().ok()?;
        let place = packages.iter().position(|(package, _)| package.virtual_builds.is_some())?;
        let (package, version) = packages.remove(place);
        // Packagers extend a version, as in 2.14.3.1.
        let (pin, _) = pins_of(package).find(|(_, release)| version.is_in_series(release))?;
        let others =
            Vec::from_iter(packages.iter().map(|(other, version)| format!("{}-{version}", other.name)));
        Some(Self {
            others: Some(others.join("+")).filter(|name| !name.is_empty()),
            archives: Pin::named(pin)?.on_virtual_device.as_ref()?.for_this_machine().unwrap_or_default(),
            package: &package.name,
            device: package.virtual_builds?,
        })
    }

    /// Like [`VirtualBuild::of`], if `config` asks for virtual devices or leaves that to a machine with no real one.
    pub fn chosen(name: &str, config: &Config) -> Option<Self> {
        Self::of(name).filter(|build| match config.evidence.as_deref() {
            Some(evidence) => evidence == "virtual",
            None => {
                !config.require.iter().any(|capability| capability == "hardware")
                    && !Path::new(DeviceNodes::of(build.device).control).exists()
            }
        })
    }

    /// The releases of `package` that have a virtual build for this platform, oldest first.
    pub fn releases(package: &PackageSpec) -> Vec<Version> {
        let has_build = |name: &str| Self::of(name).is_some_and(|build| !build.archives.is_empty());
        let mut releases =
            Vec::from_iter(pins_of(package).filter(|(name, _)| has_build(name)).map(|(_, release)| release));
        releases.sort();
        releases
    }

    /// All the toolchain's archives, if there are some for this platform and its other packages have a pin too.
    pub fn pin(self) -> Option<Vec<Archive>> {
        let others = self.others.as_deref().map_or(Some(Vec::new()), Pin::archives)?;
        (!self.archives.is_empty()).then(|| self.added_to(others))
    }

    /// Joins its archives with those of the other packages, which keep their versions of any shared dependency.
    pub fn added_to(mut self, mut others: Vec<Archive>) -> Vec<Archive> {
        others.retain(|archive| archive.name != self.package);
        self.archives.retain(|own| others.iter().all(|other| other.name != own.name));
        [others, self.archives].concat()
    }
}
