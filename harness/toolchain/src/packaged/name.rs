//! The packages that a toolchain's name can hold.

use std::str::FromStr;

use rankle_protocol::names::nearest;

use crate::stack::PackageSpec;
use crate::{Error, Result, Version};

/// A parsed name, such as `openmpi-5.0.10+ucx-1.20.1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackageList(pub Vec<(&'static PackageSpec, Version)>);

impl PackageList {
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
        Ok(Self(packages))
    }
}
