//! A folder in place of a toolchain's name, alone or on top of packages.

use std::path::{Path, PathBuf};

use crate::container::Image;
use crate::packaged::PackageList;
use crate::stack::PackageSpec;
use crate::toolchain::{library_folders, library_in};
use crate::trust::enclosing_bundle;
use crate::{Origin, SYSTEM, SiteToolchain, Toolchain, absolute, site};

/// A toolchain's name that has a folder in it: `./install`, or `openmpi-5.0.11+./install`.
#[derive(Debug, Clone, Copy)]
pub struct Prefix<'a> {
    /// The packages whose libraries the folder's take the place of.
    pub base: Option<&'a str>,
    /// The folder.
    pub folder: &'a Path,
}

impl<'a> Prefix<'a> {
    /// The parts of `name`, if it has a folder.
    pub fn of(name: &'a str) -> Option<Self> {
        let (base, folder) = split_base(name);
        is_folder_in(".".as_ref(), folder).then(|| Self { base, folder: folder.as_ref() })
    }

    /// Whether `library`, a path without links, is in the folder or is what one of its libraries links to.
    pub fn holds(&self, library: &Path) -> bool {
        self.folder.canonicalize().is_ok_and(|folder| library.starts_with(folder))
            || self.counterpart(library).is_some_and(|own| own == library)
    }

    /// The folder's own copy of `library`, in whichever version and without links.
    pub fn counterpart(&self, library: &Path) -> Option<PathBuf> {
        let (stem, _) = library.file_name()?.to_str()?.split_once(".so")?;
        library_folders(self.folder)
            .find_map(|it| library_in(&it, &format!("{stem}.so")))?
            .canonicalize()
            .ok()
    }

    /// The toolchain called `name` that the folder is, on top of `base` if there is one.
    pub(crate) fn describe(&self, name: &str, base: Option<Toolchain>) -> Result<Toolchain, String> {
        let prefix = absolute(self.folder).map_err(|error| format!("cannot find that folder: {error}"))?;
        // Looking at a toolchain runs its programs, outside any confinement.
        if enclosing_bundle(&prefix).is_some() {
            return Err("it came in a bundle; if you trust it, describe it in rankle.toml".into());
        }
        let own = site::describe(
            Toolchain::new(name, Origin::Site),
            &SiteToolchain { prefix: Some(prefix), ..Default::default() },
            PackageSpec::built_in(),
        )?;
        match base {
            Some(base) => on_top_of(own, base),
            None => Ok(own),
        }
    }
}

/// Whether the toolchain called `name` is a folder, or has one on top of its packages.
pub fn names_folder(name: &str) -> bool {
    Prefix::of(name).is_some()
}

fn is_plainly_a_path(name: &str) -> bool {
    ["/", "./", "../", "~/"].iter().any(|start| name.starts_with(start))
}

/// Splits `PACKAGES+FOLDER`. Any other name is left whole.
fn split_base(name: &str) -> (Option<&str>, &str) {
    let mut parts = name.match_indices('+').map(|(place, _)| (&name[..place], &name[place + 1..]));
    let found = parts.find(|(base, folder)| is_plainly_a_path(folder) && base.parse::<PackageList>().is_ok());
    found.map_or((None, name), |(base, folder)| (Some(base), folder))
}

/// Whether `name`, seen from `folder`, is a folder. A name such as `openmpi/4.1.5` that does not exist is taken for a
/// misspelt toolchain.
fn is_folder_in(folder: &Path, name: &str) -> bool {
    let is_built_in = name == SYSTEM
        || name.starts_with("image:")
        || name.parse::<PackageList>().is_ok()
        || Image::built_in(name, &Default::default()).is_some();
    !is_built_in && !name.is_empty() && (is_plainly_a_path(name) || folder.join(name).is_dir())
}

/// `name` as it can be used from anywhere. If it is a relative path, that starts at `folder`.
pub fn anchor_name(folder: &Path, name: &str) -> String {
    if let (Some(base), own) = split_base(name) {
        return format!("{base}+{}", anchor_name(folder, own));
    }
    // A bare name may be that of a site's toolchain.
    let is_path = is_folder_in(folder, name) && (name.contains('/') || [".", ".."].contains(&name));
    let path = match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(name),
    };
    let path = absolute(&path).ok().filter(|_| is_path);
    path.map_or_else(|| name.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// Puts the packages, programs and libraries of `own` before those of `base`.
fn on_top_of(own: Toolchain, mut base: Toolchain) -> Result<Toolchain, String> {
    if own.mpi.is_some() {
        return Err("the folder has an MPI of its own; name it alone".into());
    }
    // The packages' run paths lead to their own copies before any search path, so only a preload can replace those.
    let replacements = replacements(&own, &base);
    base.preload.retain(|library| !replacements.iter().any(|it| it.file_name() == library.file_name()));
    replacements.into_iter().for_each(|library| base.add_preload(library));
    base.packages.retain(|package| own.package(&package.name).is_none());
    base.packages.extend(own.packages);
    base.roots.extend(own.roots);
    base.env.extend(own.env);
    base.bin_path.splice(..0, own.bin_path);
    base.library_path.splice(..0, own.library_path);
    Ok(Toolchain { name: own.name, ..base })
}

/// The libraries of `own` that `base` has too. Where a package lists those to preload, its others may have side
/// effects, and are left out.
fn replacements(own: &Toolchain, base: &Toolchain) -> Vec<PathBuf> {
    let listed = PackageSpec::built_in().flat_map(|package| &package.wheel).flat_map(|wheel| &wheel.preload);
    let listed = Vec::from_iter(listed.filter_map(|name| own.find_library(name)));
    if !listed.is_empty() {
        return listed;
    }
    let is_needed_by_base = |library: &PathBuf| {
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        let is_soname = name.split_once(".so.").is_some_and(|(_, version)| !version.contains('.'));
        is_soname && base.library_path.iter().any(|folder| folder.join(&*name).is_file())
    };
    let files = own.library_path.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut libraries = Vec::from_iter(files.map(|file| file.path()).filter(is_needed_by_base));
    libraries.sort();
    libraries
}
