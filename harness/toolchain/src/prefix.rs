//! A folder in place of a toolchain's name.

use std::path::Path;

use crate::container::Image;
use crate::packaged::PackageList;
use crate::trust::enclosing_bundle;
use crate::{Origin, SYSTEM, SiteToolchain, Toolchain, absolute, site};

/// Whether the toolchain called `name` is a folder. A name with no slash is one only if it can mean nothing else.
pub fn names_folder(name: &str) -> bool {
    let is_built_in = name == SYSTEM
        || name.starts_with("image:")
        || name.parse::<PackageList>().is_ok()
        || Image::built_in(name, &Default::default()).is_some();
    !is_built_in && (name.contains('/') || Path::new(name).is_dir())
}

/// `name` as it can be used from anywhere. If it is a relative path, that starts at `folder`.
pub fn anchor_name(folder: &Path, name: &str) -> String {
    let is_path = names_folder(name) && (name.contains('/') || name.starts_with('.'));
    let path = match (Path::new(name).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(name),
    };
    let path = absolute(&path).ok().filter(|_| is_path);
    path.map_or_else(|| name.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// The toolchain whose prefix is the folder `name`.
pub(crate) fn describe(name: &str) -> Result<Toolchain, String> {
    let prefix = absolute(name.as_ref()).map_err(|error| format!("cannot find that folder: {error}"))?;
    // Looking at a toolchain runs its programs, outside any confinement.
    if enclosing_bundle(&prefix).is_some() {
        return Err("it came in a bundle; if you trust it, describe it in rankle.toml".into());
    }
    site::describe(
        Toolchain::new(name, Origin::Site),
        &SiteToolchain { prefix: Some(prefix), ..Default::default() },
    )
}
