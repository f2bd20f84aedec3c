//! The images that rankle builds, from the Containerfiles in `containers/images`.

use std::collections::BTreeMap;

use crate::{SiteToolchain, Version};

/// The stem of each file's name, and its text.
const CONTAINERFILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/containerfiles.rs"));
const VENDORS: [&str; 3] = ["rocm", "cann", "cuda"];

/// The toolchains of the Debian images, each of which holds both families of MPI.
pub(crate) const NAMES: [&str; 4] = ["cpu-mpich", "cpu-openmpi", "trixie-mpich", "trixie-openmpi"];
pub(crate) const VENDOR_EXAMPLES: [&str; 3] = ["rocm-6.4.3", "cann-9.0.0", "cuda-12.9.1"];

/// How to build an image.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recipe {
    /// The stem of its file's name.
    pub name: &'static str,
    /// The file's text.
    pub containerfile: &'static str,
    /// Its arguments, where they are not the defaults.
    pub arguments: BTreeMap<String, String>,
}

impl Recipe {
    /// The recipe of the toolchain called `name`, and where the stack is in its image.
    pub(super) fn of(name: &str, settings: &crate::Containers) -> Option<(Self, SiteToolchain)> {
        let (stem, rest) = name.split_once('-')?;
        let mut site = SiteToolchain::default();
        let mut arguments = settings.build_args.clone();
        let (name, containerfile) = *CONTAINERFILES.iter().find(|(name, _)| *name == stem)?;
        if NAMES.contains(&format!("{stem}-{rest}").as_str()) {
            site.compiler = Some(format!("mpicc.{rest}").into());
            arguments.extend(settings.base.clone().map(|base| ("BASE".into(), base)));
        } else {
            let is_tag = rest.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let version = rest.split('-').next()?.parse::<Version>().ok();
            let version = version.filter(|_| is_tag && VENDORS.contains(&stem))?;
            arguments.insert("VERSION".into(), rest.into());
            match stem {
                "cann" => site.script = Some("/usr/local/Ascend/ascend-toolkit/set_env.sh".into()),
                "cuda" => drop(site.versions.insert("cuda".into(), version)),
                _ => {}
            }
        }
        // Another recipe's argument must not make this one's image look new.
        arguments.retain(|argument, _| containerfile.contains(&format!("\nARG {argument}=")));
        Some((Self { name, containerfile, arguments }, site))
    }

    /// The arguments that some Containerfile has, but for the version, which is in the toolchain's name.
    pub(crate) fn argument_names<'a>() -> impl Iterator<Item = &'a str> {
        let lines = CONTAINERFILES.iter().flat_map(|(_, containerfile)| containerfile.lines());
        lines
            .filter_map(|line| line.strip_prefix("ARG ")?.split('=').next())
            .filter(|name| *name != "VERSION")
    }

    /// The release of Debian that it starts from, unless it has another base.
    pub fn debian_suite(&self) -> Option<&'static str> {
        let base = "ARG BASE=${REGISTRY}/library/debian:";
        let suite = self.containerfile.lines().find_map(|line| line.strip_prefix(base));
        suite.filter(|_| !self.arguments.contains_key("BASE"))
    }
}
