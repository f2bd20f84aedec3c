//! From a name to a toolchain.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankle_protocol::names::{UnknownName, nearest};

use crate::packaged::{Archive, BUILD_TOOLS, Folder, PackageList, Pin, pinned};
use crate::{Config, Error, Origin, Package, Result, SiteToolchain, Source, Toolchain, site};

/// The name of whatever is installed on the machine.
pub const SYSTEM: &str = "system";

/// Whether a toolchain can be run on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored in bulk")]
pub enum Located {
    /// It can.
    Ready(Toolchain),
    /// It is made of packages that are not in the cache yet.
    NotInstalled,
    /// It is not on this machine, and rankle cannot install it.
    Unavailable(String),
}

/// Finds the toolchain called `name`, without downloading or building. Fails if nothing can be called that.
pub fn locate(name: &str, config: &Config) -> Result<Located> {
    let found = if name == SYSTEM {
        site::system()
    } else if let Some(description) = config.sites.get(name) {
        site::describe(name, description)
    } else {
        check_name(name, &config.sites)?;
        return Ok(Folder::of(name, &config.cache).toolchain().map_or(Located::NotInstalled, Located::Ready));
    };
    Ok(found.map_or_else(Located::Unavailable, Located::Ready))
}

impl Origin {
    /// The origin that the toolchain called `name` has, or will have once it is installed.
    pub fn of(name: &str, config: &Config) -> Self {
        match name {
            SYSTEM => Self::System,
            _ if config.sites.contains_key(name) => Self::Site,
            _ if Pin::archives(name).is_some() => Self::Pinned,
            _ => Self::Resolved,
        }
    }
}

/// The pinned toolchains, others in the cache, `system`, and the site's own.
pub fn known_names(config: &Config) -> Vec<String> {
    let mut names = pinned_names();
    names.extend(Folder::installed(&config.cache).filter(|name| name.parse::<PackageList>().is_ok()));
    names.sort();
    names.dedup();
    names.push(SYSTEM.to_owned());
    names.extend(config.sites.keys().cloned());
    names
}

/// The toolchains whose builds and hashes ship with rankle for this platform.
pub fn pinned_names() -> Vec<String> {
    pinned().filter(|name| Pin::archives(name).is_some()).map(String::from).collect()
}

/// The packages of a pinned toolchain, or else those in the name. Fails for `system` and a site's own.
pub fn named_packages(name: &str) -> Result<Vec<Package>> {
    let PackageList(named) = parse(name, &[])?;
    Ok(match Pin::archives(name) {
        Some(archives) => archives.iter().map(Archive::package).collect(),
        None => named
            .into_iter()
            .map(|(stack, version)| Package::new(stack.name, version, Source::Declared))
            .collect(),
    })
}

/// Fails if no toolchain can be called `name`.
pub(crate) fn check_name(name: &str, sites: &BTreeMap<String, SiteToolchain>) -> Result<()> {
    if name == SYSTEM || sites.contains_key(name) {
        return Ok(());
    }
    parse(name, &Vec::from_iter(sites.keys())).map(drop)
}

fn parse(name: &str, sites: &[&String]) -> Result<PackageList> {
    name.parse().map_err(|error| {
        if matches!(error, Error::Malformed { what: "toolchain", .. }) {
            return error;
        }
        let others = || sites.iter().map(|site| site.as_str()).chain([SYSTEM]);
        if !name.contains(|c: char| c.is_ascii_digit()) {
            // A bare package is nearer to a short version than to the latest.
            let packages = pinned().filter_map(|pin| pin.split('-').next());
            let package = nearest(name, others().chain(packages));
            let pins = pinned().filter(|pin| pin.split('-').next() == package && !pin.contains('+'));
            if let Some(pin) = pins.last() {
                return Error::malformed("toolchain", name, format!("add a version, as in {pin:?}"));
            }
        }
        let respelt = PackageList::respell(name);
        let valid = others().chain(respelt.as_deref()).chain(pinned());
        UnknownName::new("toolchain", name, valid).into()
    })
}

/// What building against an MPI needs beyond Rust and a C compiler.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildTools {
    /// For `LIBCLANG_PATH`. Clang's own headers are not there, so bindgen needs the C compiler's include folder.
    pub libclang_dir: PathBuf,
}

/// The build tools, if they are in the cache.
pub fn build_tools(config: &Config) -> Option<BuildTools> {
    let libclang_dir = Folder::of(BUILD_TOOLS, &config.cache).toolchain()?.library_path.pop()?;
    Some(BuildTools { libclang_dir })
}
