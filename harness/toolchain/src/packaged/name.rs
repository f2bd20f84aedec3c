//! The packages that a toolchain's name can hold.

use std::str::FromStr;

use rankle_protocol::names::nearest;

use crate::stack::{Need, PackageSpec};
use crate::{Error, Result, Version};

/// A parsed name, such as `openmpi-5.0.10+ucx-1.20.1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackageList(pub Vec<(&'static PackageSpec, Version)>);

impl PackageList {
    /// Why one of the packages cannot work with the release of another.
    fn mismatch(&self) -> Option<String> {
        self.0.iter().find_map(|(package, version)| {
            package.needs.iter().filter(|need| need.release.contains(version)).find_map(|need| {
                let (_, given) = self.0.iter().find(|(other, _)| other.name == need.package)?;
                let Need { package: other, versions, .. } = need;
                (!versions.contains(given)).then(|| {
                    format!(
                        "{} {version} is built for {other} {versions}, and cannot load {given}",
                        package.name
                    )
                })
            })
        })
    }

    /// A valid name with the versions of `name` and the packages nearest to its own.
    pub(crate) fn respell(name: &str) -> Option<String> {
        let respell = |part: &str| {
            let (package, version) = part.split_at(part.find(|c: char| c.is_ascii_digit())?);
            let package = nearest(
                package.trim_end_matches(['-', '=', '@', '/', '_', ' ']),
                PackageSpec::installable().map(|package| &*package.name),
            )?;
            Some(format!("{package}-{}", version.trim()))
        };
        let respelt = name.split(['+', ',']).map(respell).collect::<Option<Vec<_>>>()?.join("+");
        respelt.parse::<Self>().is_ok().then_some(respelt)
    }
}

impl FromStr for PackageList {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        /// The name becomes part of a file name.
        const LONGEST: usize = 128;
        let malformed = |hint: String| Error::malformed("toolchain", name, hint);
        if name.len() > LONGEST {
            return Err(malformed(format!("a name has at most {LONGEST} characters")));
        }
        let mut packages: Vec<(&PackageSpec, Version)> = Vec::new();
        for part in name.split('+') {
            let (name, version) = part.split_once('-').unwrap_or((part, ""));
            let package = PackageSpec::named(name)?;
            let clashes =
                |other: &PackageSpec| other == package || (other.abi.is_some() && package.abi.is_some());
            if let Some((other, _)) = packages.iter().find(|(other, _)| clashes(other)) {
                return Err(malformed(format!("{name} cannot be combined with {}", other.name)));
            }
            packages.push((package, version.parse()?));
        }
        let list = Self(packages);
        list.mismatch().map_or(Ok(list), |reason| Err(malformed(reason)))
    }
}
