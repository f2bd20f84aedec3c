//! Settings: `rankle.toml`, overlaid by `RANKLE_*` variables.

mod file;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::container::{Engine, Image};
use crate::stack::Stack;
use crate::{Cache, Error, Result, Version};

/// Every setting. The command line overrides the fields directly.
///
/// ```
/// # use rankle_toolchain::Config;
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("rankle.toml"), "[run]\ntoolchains = ['mpich-5.0.2']\nnodes = 2")?;
/// let variable = |name: &str| (name == "RANKLE_NODES").then(|| "4".into());
///
/// let config = Config::load_from(folder.path(), variable)?;
/// assert_eq!(config.toolchains, ["mpich-5.0.2"]);
/// assert_eq!(config.nodes, Some(4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The `rankle.toml` that was read.
    pub file: Option<PathBuf>,
    /// Where toolchains and payloads are kept.
    pub cache: Cache,
    /// Whether downloads are refused.
    pub offline: bool,
    /// The toolchains to run on. Empty for each case's own.
    pub toolchains: Vec<String>,
    /// The capabilities whose absence makes a case fail instead of being skipped.
    pub require: Vec<String>,
    /// Whether devices must be real or virtual.
    pub evidence: Option<String>,
    /// What starts ranks, in place of the toolchain's launcher.
    pub launcher: Option<String>,
    /// Further arguments for the launcher.
    pub launcher_args: Vec<String>,
    /// How many nodes a job spans.
    pub nodes: Option<u32>,
    /// The machines to start ranks on. Empty for this one, or for Slurm's choice.
    pub hosts: Vec<String>,
    /// The number of virtual hosts that a job is spread over.
    pub virtual_hosts: Option<u32>,
    /// Which namespaces a job gets.
    pub namespaces: Option<String>,
    /// Where records go.
    pub out: Option<PathBuf>,
    /// Folders of case files. Empty for the nearest `rankle-cases`.
    pub cases: Vec<PathBuf>,
    /// The user's own stacks, which every case gets.
    pub stacks: Vec<Stack>,
    /// Variables for every rank.
    pub env: BTreeMap<String, String>,
    /// Where packages come from.
    pub mirrors: Mirrors,
    /// How images are run and built.
    pub containers: Containers,
    /// The site's own toolchains, by name.
    pub sites: BTreeMap<String, SiteToolchain>,
    /// What a confined job gets, in place of [`Config::env`] and [`Containers::mounts`].
    pub granted: Granted,
}

/// What the user deliberately gives to untrusted code. No file and no environment variable can set it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Granted {
    /// Variables for every rank.
    pub env: BTreeMap<String, String>,
    /// Files and folders that the code may read.
    pub readable: Vec<PathBuf>,
}

/// Mirrors of the public registries.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct Mirrors {
    /// The address of a copy of the conda-forge channel: the folder that holds `noarch`.
    pub conda: Option<String>,
    /// The address of a package index, in place of the one that pip is set to.
    pub pypi: Option<String>,
    /// The address of a copy of Debian's archive, in place of apt's: the folder that holds `pool`.
    pub debian: Option<String>,
}

/// The `[containers]` table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct Containers {
    /// The engine to use, in place of the first that is there.
    pub engine: Option<Engine>,
    /// The image on which the Debian images are built.
    #[serde(deserialize_with = "file::image")]
    pub base: Option<String>,
    /// Further files and folders of the host that jobs can read and write.
    pub mounts: Vec<PathBuf>,
    /// Arguments for the Containerfiles that have them.
    #[serde(deserialize_with = "file::build_arguments")]
    pub build_args: BTreeMap<String, String>,
}

/// A `[toolchain.NAME]` table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct SiteToolchain {
    /// The container image that holds the toolchain. All its paths are then inside the image.
    #[serde(deserialize_with = "file::image")]
    pub image: Option<String>,
    /// The folder that holds `bin` and `lib`.
    pub prefix: Option<PathBuf>,
    /// Environment modules to load, after the script.
    pub modules: Vec<String>,
    /// A bash script to source.
    pub script: Option<PathBuf>,
    /// The MPI C compiler wrapper, if it is not `mpicc`.
    pub compiler: Option<PathBuf>,
    /// Variables to set last.
    #[serde(deserialize_with = "file::variables")]
    pub env: BTreeMap<String, String>,
    /// Libraries to preload into ranks.
    pub preload: Vec<PathBuf>,
    /// The program that starts ranks.
    pub launcher: Option<PathBuf>,
    /// Arguments for the launcher.
    pub launcher_args: Vec<String>,
    /// Versions of packages, which replace those detected.
    pub versions: BTreeMap<String, Version>,
}

impl Default for Config {
    /// The settings with no file and no `RANKLE_*` variable.
    fn default() -> Self {
        let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = caches.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
        Self {
            file: None,
            cache: Cache::new(caches.join("rankle")),
            offline: false,
            toolchains: Vec::new(),
            require: Vec::new(),
            evidence: None,
            launcher: None,
            launcher_args: Vec::new(),
            nodes: None,
            hosts: Vec::new(),
            virtual_hosts: None,
            namespaces: None,
            out: None,
            cases: Vec::new(),
            stacks: Vec::new(),
            env: BTreeMap::new(),
            mirrors: Mirrors::default(),
            containers: Containers::default(),
            sites: BTreeMap::new(),
            granted: Granted::default(),
        }
    }
}

impl Config {
    /// Reads the file that `RANKLE_CONFIG` names, or else the nearest `rankle.toml`, and then the variables.
    /// One that is found so must belong to the user or to root. A kit beside the program supplies defaults.
    pub fn load() -> Result<Self> {
        let folder = env::current_dir().map_err(Error::io("find the working folder", Path::new(".")))?;
        let mut config = Self::load_from(&folder, |name| env::var_os(name))?;
        crate::kit::folder().map_or(Ok(()), |kit| crate::kit::apply(&kit, &mut config))?;
        Ok(config)
    }

    /// [`Config::load`], as if in `folder` and with these variables.
    pub fn load_from(folder: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let nearest = folder.ancestors().map(|folder| folder.join("rankle.toml")).find(|file| file.exists());
        let mut config = match (variable("RANKLE_CONFIG"), nearest) {
            (Some(named), _) => file::read(&file::anchor(folder, named.into()))?,
            (None, Some(found)) => {
                let remedy =
                    || format!("set RANKLE_CONFIG={found:?}; RANKLE_CONFIG=/dev/null does without it");
                crate::trust::check_found(&found, remedy).and_then(|()| file::read(&found))?
            }
            (None, None) => Self::default(),
        };
        if let Some(cache) = variable("RANKLE_CACHE") {
            config.cache = Cache::new(file::anchor(folder, cache.into()));
        }
        config.out = variable("RANKLE_OUT").map(|out| file::anchor(folder, out.into())).or(config.out);
        if let Some(folders) = variable("RANKLE_CASES") {
            let named = env::split_paths(&folders).filter(|path| !path.as_os_str().is_empty());
            config.cases = named.map(|path| file::anchor(folder, path)).collect();
        }
        if let Some(files) = variable("RANKLE_STACKS") {
            let named = env::split_paths(&files).filter(|path| !path.as_os_str().is_empty());
            config.stacks =
                named.map(|path| Stack::load(file::anchor(folder, path))).collect::<Result<_>>()?;
        }
        for (name, expected, set) in TEXT_VARIABLES {
            if let Some(value) = variable(name) {
                value.to_str().and_then(|text| set(&mut config, text.trim())).ok_or_else(|| {
                    Error::Variable { name, value: value.to_string_lossy().into_owned(), expected }
                })?;
            }
        }
        config.toolchains = config.toolchains.iter().map(|name| crate::anchor_name(folder, name)).collect();
        Ok(config)
    }

    /// Says what is wrong with a list of hosts. Launchers pass the names to ssh and to shells, so they must be plain.
    pub fn check_hosts(hosts: &[String]) -> Result<(), String> {
        let mut seen = std::collections::BTreeSet::new();
        for name in hosts {
            let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            if !is_plain {
                return Err(format!("{name:?} names no host; list plain names, with no slots or ranges"));
            }
            if !seen.insert(name.to_ascii_lowercase()) {
                return Err(format!("the host {name} is listed twice"));
            }
        }
        Ok(())
    }
}

const EVIDENCE: [&str; 2] = ["hardware", "virtual"];

type Setter = fn(&mut Config, &str) -> Option<()>;

/// Each variable's name, what it must hold, and where it goes.
const TEXT_VARIABLES: [(&str, &str, Setter); 15] = [
    ("RANKLE_OFFLINE", "1 or 0", |config, text| switch(text).map(|on| config.offline = on)),
    ("RANKLE_TOOLCHAINS", "names", |config, text| set(&mut config.toolchains, list(text))),
    ("RANKLE_REQUIRE", "names", |config, text| set(&mut config.require, list(text))),
    ("RANKLE_EVIDENCE", "hardware or virtual", |config, text| {
        EVIDENCE.contains(&text).then(|| config.evidence = Some(text.into()))
    }),
    ("RANKLE_LAUNCHER", "text", |config, text| set(&mut config.launcher, Some(text.into()))),
    ("RANKLE_LAUNCHER_ARGS", "arguments, with every quote closed", |config, text| {
        set(&mut config.launcher_args, shlex::split(text)?)
    }),
    ("RANKLE_NODES", "a number of nodes, from 1", |config, text| {
        set(&mut config.nodes, Some(text.parse().ok().filter(|&nodes| nodes > 0)?))
    }),
    ("RANKLE_HOSTS", "names of hosts, each once", |config, text| {
        set(&mut config.hosts, Some(list(text)).filter(|hosts| Config::check_hosts(hosts).is_ok())?)
    }),
    ("RANKLE_VIRTUAL_HOSTS", "a number of hosts, from 1", |config, text| {
        set(&mut config.virtual_hosts, Some(text.parse().ok().filter(|&hosts| hosts > 0)?))
    }),
    ("RANKLE_NAMESPACES", "text", |config, text| set(&mut config.namespaces, Some(text.into()))),
    ("RANKLE_ENGINE", "podman, docker or apptainer", |config, text| {
        set(&mut config.containers.engine, Some(text.parse().ok()?))
    }),
    ("RANKLE_BASE_IMAGE", "the name of an image", |config, text| {
        Image::can_be_called(text).then(|| config.containers.base = Some(text.into()))
    }),
    ("RANKLE_CONDA_MIRROR", "an address", |config, text| set(&mut config.mirrors.conda, Some(text.into()))),
    ("RANKLE_PYPI_MIRROR", "an address", |config, text| set(&mut config.mirrors.pypi, Some(text.into()))),
    ("RANKLE_DEBIAN_MIRROR", "an address", |config, text| set(&mut config.mirrors.debian, Some(text.into()))),
];

fn set<T>(field: &mut T, value: T) -> Option<()> {
    *field = value;
    Some(())
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn list(text: &str) -> Vec<String> {
    text.replace(',', " ").split_whitespace().map(String::from).collect()
}
