//! The files and folders that count as the system's, a toolchain's or a device's.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{DeviceKind, Stack, Toolchain};

/// The parts of a prefix that hold software. The prefix as a whole is not shown, since it may be a home folder or
/// hold a project.
const PREFIX_FOLDERS: [&str; 9] =
    ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "targets", "pyvenv.cfg"];
/// The prefixes of the names in `/etc` that programs need. Other files there hold passwords, which root could read.
const ETC_PREFIXES: [&str; 11] = [
    "alternatives",
    "ld.so.",
    "libibverbs.d",
    "libnl",
    "localtime",
    "netconfig",
    "os-release",
    "perl",
    "protocols",
    "python",
    "services",
];
const OTHERS: [&str; 10] = [
    "/sys",
    "/usr/share",
    "/usr/local/share",
    "/nix/store",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/usr/local/dcmi",
];

/// The entries of `folder` whose names start in one of these ways.
fn starting_with<'a>(folder: &Path, starts: &'a [&str]) -> impl Iterator<Item = PathBuf> + use<'a> {
    entries(folder).filter(|path| starts.iter().any(|start| name_of(path).starts_with(start)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn of_prefix(prefix: &Path) -> Vec<PathBuf> {
    // In a home folder, `share` and `etc` also hold keyrings and passwords. An untrusted case's own stacks are
    // ignored here.
    let starts =
        Vec::from_iter(Stack::built_in().iter().flat_map(|stack| &stack.config_files).map(String::as_str));
    let of_stacks = ["share", "etc"].into_iter().flat_map(|it| starting_with(&prefix.join(it), &starts));
    PREFIX_FOLDERS.iter().map(|name| prefix.join(name)).chain(of_stacks).collect()
}

/// Returns the system's files and folders. `record` is the job's folder, near which the user's other files are.
pub fn of_system(record: &Path) -> BTreeSet<PathBuf> {
    let mut visible = BTreeSet::from_iter(OTHERS.map(PathBuf::from));
    visible.extend(["/", "/usr", "/usr/local"].iter().flat_map(|prefix| of_prefix(prefix.as_ref())));
    visible.extend(starting_with("/etc".as_ref(), &ETC_PREFIXES));
    visible.extend(starting_with("/usr/local".as_ref(), &["cuda", "Ascend"]));
    // Sites install software in /opt. For root, that cannot be told from the user's own files.
    let users_places = [std::env::home_dir(), std::env::current_dir().ok(), Some(record.to_owned())];
    let is_software = |folder: &PathBuf| {
        let is_of_root =
            folder.metadata().is_ok_and(|it| it.uid() == 0) && !rustix::process::geteuid().is_root();
        let is_vendors = ["rocm", "amdgpu", "nvidia"].iter().any(|start| name_of(folder).starts_with(start));
        (is_of_root || is_vendors) && !users_places.iter().flatten().any(|place| place.starts_with(folder))
    };
    visible.extend(entries("/opt".as_ref()).filter(is_software));
    visible
}

pub fn of_toolchain(toolchain: &Toolchain) -> Vec<PathBuf> {
    let is_packaged = toolchain.origin.is_packaged();
    let of_folder = |folder: &PathBuf| match folder.file_name().and_then(|name| name.to_str()) {
        _ if is_packaged && toolchain.roots.first() == Some(folder) => vec![folder.clone()],
        Some("bin" | "lib" | "lib64") => of_prefix(folder.parent().unwrap_or(folder)),
        _ if folder.parent().is_some_and(|it| it.ends_with("lib") || it.ends_with("lib64")) => {
            vec![folder.clone()]
        }
        // Any folder can be on `LD_LIBRARY_PATH`.
        _ => entries(folder).filter(|file| name_of(file).contains(".so")).chain(of_prefix(folder)).collect(),
    };
    let folders = toolchain.roots.iter().chain(&toolchain.bin_path).chain(&toolchain.library_path);
    let preloads = toolchain.preload.iter().filter(|library| library.is_absolute()).cloned();
    folders.flat_map(of_folder).chain(preloads).chain(toolchain.interpreter_files.clone()).collect()
}

/// Returns the device nodes of `kind`. A fabric's are left out, since a fabric is a network outside the job.
pub fn of_devices(kind: DeviceKind) -> Vec<PathBuf> {
    let starts: &[&str] = match kind {
        DeviceKind::Rocm => &["kfd"],
        DeviceKind::Ascend => &["davinci", "devmm_svm", "hisi_hdc"],
        _ => &["nvidia", "gdrdrv", "dxg"],
    };
    let render_nodes = starting_with("/dev/dri".as_ref(), &["renderD"]).filter(|_| kind == DeviceKind::Rocm);
    starting_with("/dev".as_ref(), starts).chain(render_nodes).collect()
}
