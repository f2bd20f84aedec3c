//! Finds an installed CANN, Ascend SHMEM and MemFabric, and their versions.

mod shmem_release;

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::process::inherited;
use crate::toolchain::library_in;
use crate::{Package, Source, Toolchain, Version};

/// One of Huawei's products. In its paths, `{}` stands for a folder such as `aarch64-linux`.
struct Product {
    package: &'static str,
    library: &'static str,
    /// The variables in which its `set_env.sh` names its home.
    homes: &'static [&'static str],
    /// Where the library is within a home.
    folders: &'static [&'static str],
    /// Finds its version, given the library.
    version: fn(&Path) -> Option<Version>,
}

const CANN_HOME: &str = "ASCEND_HOME_PATH";

const CANN: Product = Product {
    package: "cann",
    library: "libascendcl.so",
    homes: &[CANN_HOME, "ASCEND_TOOLKIT_HOME"],
    folders: &["lib64", "{}/lib64"],
    version: |library| {
        let files = [
            ("{}/ascend_toolkit_install.info", "version="),
            ("version.cfg", "runtime_running_version="),
            ("share/info/runtime/version.info", "Version="),
        ];
        version_near(library, &files)
    },
};

const ON_CANN: [Product; 2] = [
    Product {
        package: "aclshmem",
        library: "libshmem.so",
        homes: &["SHMEM_HOME_PATH"],
        folders: &["shmem/lib"],
        version: shmem_release::of,
    },
    Product {
        package: "memfabric",
        library: "libmf_smem.so",
        homes: &["MEMFABRIC_HYBRID_HOME_PATH"],
        folders: &["{}/lib64", "lib"],
        version: |library| version_near(library, &[("VERSION", "mfversion:"), ("version.info", "Version:")]),
    },
];

/// Adds them, and says whether there is any. One that names no version adds its libraries, but no package.
pub(crate) fn detect(toolchain: &mut Toolchain, prefix: Option<&Path>) -> bool {
    // A prefix is all that a site means, but each needs a CANN under it.
    let mut found = false;
    for product in &ON_CANN {
        found |= product.add(toolchain, prefix, prefix.is_none()).is_some();
    }
    let Some(folder) = CANN.add(toolchain, prefix, true) else { return found };
    // Before 8.5, each library is a link into a package of its own.
    toolchain.add_folder_of(&folder.join("libhccl.so"));
    // SHMEM and MemFabric open ACL through this variable, so it must name the same CANN.
    let named = variable(toolchain, CANN_HOME, true).and_then(|home| home.join("lib64").canonicalize().ok());
    if named != folder.canonicalize().ok()
        && folder.ends_with("lib64")
        && let Some(home) = folder.parent().and_then(Path::to_str)
    {
        toolchain.env.insert(CANN_HOME.into(), home.into());
    }
    true
}

impl Toolchain {
    /// Whether it has CANN's libraries, of a known version or not.
    pub fn has_cann(&self) -> bool {
        self.find_library(CANN.library).is_some()
    }

    /// Whether it has any of Huawei's libraries.
    pub(crate) fn has_ascend(&self) -> bool {
        self.has_cann() || ON_CANN.iter().any(|product| self.find_library(product.library).is_some())
    }
}

impl Product {
    /// Adds the copy that ranks will load, and gives its folder.
    fn add(&self, toolchain: &mut Toolchain, prefix: Option<&Path>, inherits: bool) -> Option<PathBuf> {
        let within =
            |home: PathBuf| self.folders.iter().map(move |folder| home.join(for_this_machine(folder)));
        let homes = |inherits| {
            let toolchain = &*toolchain;
            self.homes.iter().filter_map(move |name| variable(toolchain, name, inherits)).flat_map(within)
        };
        let mut folders = toolchain.library_path.clone();
        folders.extend(prefix.map(Path::to_owned).into_iter().flat_map(within).chain(homes(false)));
        if inherits {
            // A script that was sourced before changes nothing, so only we have its variables.
            folders.extend(inherited("LD_LIBRARY_PATH").into_iter().chain(homes(true)));
        }
        let (library, folder) =
            folders.into_iter().find_map(|folder| Some((library_in(&folder, self.library)?, folder)))?;

        if !toolchain.library_path.contains(&folder) {
            toolchain.library_path.push(folder.clone());
        }
        toolchain.add_folder_of(&library);
        let version = (self.version)(&folder.join(library.file_name()?));
        toolchain.packages.extend(version.map(|it| Package::new(self.package, it, Source::Detected)));
        Some(folder)
    }
}

/// `files` lie above the library, the most exact first. Each comes with the start of its line, without the blanks.
fn version_near(library: &Path, files: &[(&str, &str)]) -> Option<Version> {
    let read = |home: &Path, (file, start): &(&str, &str)| {
        let text = fs::read(home.join(for_this_machine(file))).ok()?;
        let text = String::from_utf8_lossy(&text).replace([' ', '\t', '\u{feff}'], "");
        let value = text.split(['\r', '\n']).find_map(|line| line.strip_prefix(start))?;
        // `version.cfg` has `[7.7.0.3.220:8.1.RC2]`, of which the second is the release. A tag starts with `v`.
        value.trim_end_matches(']').rsplit(':').next()?.trim_start_matches('v').parse().ok()
    };
    library.ancestors().skip(2).take(2).find_map(|home| files.iter().find_map(|it| read(home, it)))
}

fn for_this_machine(path: &str) -> String {
    path.replace("{}", &format!("{ARCH}-linux"))
}

fn variable(toolchain: &Toolchain, name: &str, inherits: bool) -> Option<PathBuf> {
    let ours = || env::var_os(name).filter(|_| inherits).map(PathBuf::from);
    toolchain.env.get(name).map(PathBuf::from).or_else(ours).filter(|path| path.is_absolute())
}
