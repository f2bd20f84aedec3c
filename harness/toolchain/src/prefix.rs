//! A folder in place of a toolchain's name.

use std::path::Path;

use crate::container::Image;
use crate::packaged::PackageList;
use crate::stack::PackageSpec;
use crate::trust::enclosing_bundle;
use crate::{Origin, SYSTEM, SiteToolchain, Toolchain, absolute, site};

/// Whether the toolchain called `name` is a folder.
pub fn names_folder(name: &str) -> bool {
    is_folder_in(".".as_ref(), name)
}

/// Whether `name`, seen from `folder`, is a folder. A name such as `openmpi/4.1.5` that does not exist is taken for a
/// misspelt toolchain.
fn is_folder_in(folder: &Path, name: &str) -> bool {
    let is_built_in = name == SYSTEM
        || name.starts_with("image:")
        || name.parse::<PackageList>().is_ok()
        || Image::built_in(name, &Default::default()).is_some();
    let is_plainly_a_path = ["/", "./", "../", "~/"].iter().any(|start| name.starts_with(start));
    !is_built_in && !name.is_empty() && (is_plainly_a_path || folder.join(name).is_dir())
}

/// `name` as it can be used from anywhere. If it is a relative path, that starts at `folder`.
pub fn anchor_name(folder: &Path, name: &str) -> String {
    // A bare name may be that of a site's toolchain.
    let is_path = is_folder_in(folder, name) && (name.contains('/') || [".", ".."].contains(&name));
    let path = match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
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
        PackageSpec::built_in(),
    )
}
