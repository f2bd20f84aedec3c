//! What a container image holds, as seen from inside it.

use std::path::PathBuf;
use std::{env, fs};

use crate::process::inherited;
use crate::stack::PackageSpec;
use crate::{Origin, SiteToolchain, Toolchain, site};

/// The toolchain that `site` describes in the image that we run in, and the image's libraries and programs.
///
/// The `packages` to look for come from outside, so that adding one does not change the payload.
pub fn survey(site: &SiteToolchain, packages: &[PackageSpec]) -> Result<(Toolchain, Vec<PathBuf>), String> {
    let mut toolchain = site::describe(Toolchain::new("", Origin::Image), site, packages)?;
    // A job sets its variables outside, where the image's own cannot be seen.
    let of_container = ["HOME", "HOSTNAME", "PWD", "TERM", "container"];
    for (name, value) in
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        if !of_container.contains(&name.as_str())
            && !name.starts_with("APPTAINER")
            && !name.starts_with("SINGULARITY")
        {
            toolchain.env.entry(name).or_insert(value);
        }
    }
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        toolchain.env.entry(name.into()).or_default();
    }

    let files_in = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = entries.filter(|path| path.is_file() && path.to_str().is_some()).collect();
        files.sort();
        files
    };
    // A stack's plug-ins say which GPUs it supports.
    let folders = toolchain.library_folders().flat_map(|folder| {
        let of_plugins = packages.iter().flat_map(|package| &package.plugin_folders);
        Vec::from_iter([folder.clone()].into_iter().chain(of_plugins.map(|name| folder.join(name))))
    });
    let libraries = folders.flat_map(files_in).filter(|path| path.to_string_lossy().contains(".so"));
    let programs = [toolchain.bin_path.clone(), inherited("PATH")].concat().into_iter().flat_map(files_in);
    let mut seen = std::collections::BTreeSet::new();
    let files = libraries.chain(programs).filter(|file| seen.insert(file.clone())).collect();
    Ok((toolchain, files))
}
